//go:build linux

package discovery

import (
	"fmt"
	"reflect"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/relay"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/jobspec"
	"caravan/internal/testkit"
)

// planOf plans a service "web" on port 80 with that connect block. Its group has the ports "door" and "probe".
func planOf(t *testing.T, connect string) ([]relay.Listener, network.MeshRules) {
	file, err := jobspec.Parse(jobspec.Source{Name: "j.hcl", Text: fmt.Appendf(nil, `job "j" {
		group "g" {
			network { mode = "bridge" }
			service {
				name = "web"
				port = 80
				connect {
					%s
				}
			}
			task "t" { driver = "exec" }
		}
	}`, connect)})
	testkit.Must(t, err)
	file.Job.SetDefaults()
	ports := []model.PortMapping{{Label: "door", Value: 21000, To: 7000}, {Label: "probe", Value: 21001, To: 7001}}
	listeners, rules, err := plan(launch.Input{Node: &model.Node{}, Alloc: &model.Allocation{
		ID: model.NewID(), Namespace: "team", TaskGroup: "g", Job: file.Job,
		AllocatedResources: &model.AllocatedResources{Shared: model.AllocatedSharedResources{Ports: ports}},
	}})
	testkit.Must(t, err)
	return listeners, rules
}

var web = model.MeshName{Namespace: "team", Name: "web"}

func expectListeners(t *testing.T, got []relay.Listener, want ...relay.Listener) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestASidecarListensAndDialsAsItsBlockSays(t *testing.T) {
	got, _ := planOf(t, `sidecar_service {
		port = "door"
		proxy {
			upstreams {
				destination_name      = "db"
				destination_namespace = "data"
				datacenter            = "east"
				local_bind_port       = 5432
			}
			expose {
				path {
					path          = "/metrics"
					protocol      = "http2"
					listener_port = "probe"
				}
			}
		}
	}`)
	expectListeners(t, got,
		relay.Listener{Kind: relay.Outbound, Listen: "127.0.0.1:5432", Service: web, Destination: model.MeshName{Namespace: "data", Name: "db"}, Datacenter: "east"},
		relay.Listener{Kind: relay.Inbound, Listen: ":7000", Service: web, Target: "127.0.0.1:80"},
		relay.Listener{Kind: relay.Exposed, Listen: ":7001", Service: web, Paths: []relay.ExposedPath{{Path: "/metrics", Target: "127.0.0.1:80", HTTP2: true}}},
	)
}

func TestATransparentProxyCapturesAsItsBlockSays(t *testing.T) {
	got, rules := planOf(t, `sidecar_service {
		proxy {
			transparent_proxy {
				outbound_port          = 15099
				exclude_outbound_cidrs = ["240.1.0.0/16"]
				exclude_uids           = ["33"]
			}
		}
	}`)
	expectListeners(t, got, relay.Listener{Kind: relay.Transparent, Listen: "127.0.0.1:15099", Service: web})
	if got := fmt.Sprint(rules.Capture.Proxy, rules.Capture.ExcludedCIDRs, rules.Capture.ExcludedUIDs); got != "127.0.0.1:15099 [240.1.0.0/16] [33]" {
		t.Errorf("the firewall is told %s", got)
	}
}

func TestAGatewaysBindAddressServesTheListenerOfItsPort(t *testing.T) {
	got, _ := planOf(t, `gateway {
		proxy {
			envoy_gateway_bind_addresses "inner" {
				address = "127.0.0.9"
				port    = 8081
			}
		}
		ingress {
			listener {
				port = 8080
				service { name = "web" }
			}
			listener {
				port = 8081
				service { name = "web" }
			}
		}
	}`)
	expectListeners(t, got,
		relay.Listener{Kind: relay.Outbound, Listen: ":8080", Service: web, Destination: web},
		relay.Listener{Kind: relay.Outbound, Listen: "127.0.0.9:8081", Service: web, Destination: web},
	)
}

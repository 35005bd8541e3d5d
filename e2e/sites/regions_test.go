package sites

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

const (
	rootToken = "2b778dd9-f5f1-6f29-b4b4-9a5fa948757a"
	// The sites of the WAN.
	eastSite, northSite = 0, 2
)

type federation struct {
	wan *harness.WAN
	// westNode is a node alone. The others are each a region's server and node.
	east, west, westNode, north *harness.Agent
}

// federate starts three regions, 150 ms apart, under mutual TLS and ACLs. West names east, and north is joined to west by hand.
func federate(t *testing.T) *federation {
	hosts := []*harness.Host{harness.NewHost(t), harness.NewHost(t), harness.NewHost(t), harness.NewHost(t)}
	f := &federation{wan: harness.Spread(t, 150*time.Millisecond, hosts[:1], hosts[1:3], hosts[3:])}
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	settings := func(role, region string) string {
		pair, err := ca.Issue(pki.Leaf{Names: []string{pki.Name(role, region)}, Lifetime: time.Hour})
		testkit.Must(t, err)
		both := harness.File(t, "agent.pem", string(pair.CertificatePEM)+string(pair.KeyPEM))
		return fmt.Sprintf(`region = %q
			datacenter = "%[1]s-1"
			server { authoritative_region = "east" }
			acl { enabled = true, replication_token = %q }
			tls { rpc = true, verify_server_hostname = true, ca_file = %q, cert_file = %q, key_file = %[4]q }`,
			region, rootToken, harness.File(t, "ca.pem", string(ca.CertificatePEM)), both)
	}
	f.east = harness.Start(t, harness.Options{Name: "e", Host: hosts[0], Config: settings("server", "east")})
	f.east.Put("/v1/acl/bootstrap", map[string]string{"BootstrapSecret": rootToken}, nil)
	f.west = harness.Start(t, harness.Options{
		Name: "w", Host: hosts[1], Config: settings("server", "west"), ServerOnly: true, Expect: 1, Join: []*harness.Agent{f.east},
	})
	f.westNode = harness.Start(t, harness.Options{
		Host: hosts[2], Config: settings("client", "west") + "\nclient { node_pool = \"edge\" }", ClientOnly: true, Join: []*harness.Agent{f.west},
	})
	f.north = harness.Start(t, harness.Options{Name: "n", Host: hosts[3], Config: settings("server", "north")})
	for _, a := range []*harness.Agent{f.east, f.west, f.westNode, f.north} {
		a.Token = rootToken
	}
	waitText(t, output(f.west, "acl", "token", "self"), "Bootstrap Token")
	f.west.Nomad("server", "join", f.north.Serf)
	waitText(t, output(f.north, "acl", "token", "self"), "Bootstrap Token")
	for _, a := range []*harness.Agent{f.east, f.westNode} {
		waitText(t, func() string { return a.Do("GET", "/v1/regions", nil).Body }, `["east","north","west"]`)
	}
	return f
}

// spread is a job for all three regions, whose version fails in one of them or in none.
func spread(t *testing.T, version, onFailure, failsIn string) string {
	return harness.File(t, "web.nomad.hcl", idler("web", fmt.Sprintf(`multiregion {
			strategy {
				max_parallel = 1
				on_failure = %q
			}
			region "east" {
				count = 2
				meta { greeting = "hello" }
			}
			region "north" {
				count = 1
				datacenters = ["north-1"]
			}
			region "west" {
				count = 1
				node_pool = "edge"
				meta { greeting = "howdy" }
			}
		}`, onFailure), `count = 0
		update {
			max_parallel = 2
			min_healthy_time = "500ms"
			progress_deadline = "0s"
			auto_revert = true
		}
		restart { attempts = 0 }`,
		fmt.Sprintf(`[ $NOMAD_REGION != "%s" ] || exit 3; echo $NOMAD_META_greeting %s`, failsIn, version), ""))
}

func (f *federation) waitStates(t *testing.T, east, north, west string) {
	t.Helper()
	waitText(t, func() (states string) {
		var statuses []model.RolloutStatus
		f.west.Get("/v1/job/web/regions", &statuses)
		for _, status := range statuses {
			states += status.Region + "=" + status.State + " "
		}
		return states
	}, fmt.Sprintf("east=%s north=%s west=%s", east, north, west))
}

func TestThreeRegions(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	f := federate(t)
	members := regexp.MustCompile(`(?m)^(e.east|w.west|n.north) .* alive +true `)
	waitText(t, func() string {
		return fmt.Sprint(len(members.FindAllString(f.westNode.Nomad("server", "members"), -1)), " lead")
	}, "3 lead")
	f.passesRequestsOn(t)
	reader := f.sharesWhatIsGlobal(t)
	f.rollsOutInOrder(t)
	f.bearsACut(t, reader)
}

func (f *federation) passesRequestsOn(t *testing.T) {
	events := harness.Spawn(t, f.westNode.Env(), "nomad", "operator", "api", "/v1/event/stream?region=north&topic=Job&index=1")
	f.westNode.Nomad("job", "run", "-detach", harness.File(t, "far.hcl", idler("far", `region = "north"`, "", "echo far away", "")))
	id := f.north.WaitRunning("far", 1)[0].ID
	events.WaitLog("JobRegistered")
	waitText(t, func() string { return f.westNode.Nomad("alloc", "logs", "-region=north", id) }, "far away")
	harness.Contains(t, f.westNode.Nomad("alloc", "exec", "-region=north", "-i=false", id, "sh", "-c", "echo in $NOMAD_REGION"), "in north")
	harness.Contains(t, f.east.Nomad("job", "status"), "No running jobs")
	harness.Contains(t, f.east.Run("job", "status", "-region=nort").Output(), "No path to region", "east, north, west")
	harness.Contains(t, f.east.As("").Run("job", "status", "-region=north").Output(), "Permission denied")
}

// sharesWhatIsGlobal writes through west, and returns a global token that may read.
func (f *federation) sharesWhatIsGlobal(t *testing.T) (reader model.ACLToken) {
	f.westNode.Nomad("quota", "apply", harness.File(t, "quota.hcl", `name = "small"
		limit {
			region = "north"
			region_limit { memory = 100 }
		}`))
	f.westNode.Nomad("namespace", "apply", "-quota=small", "shop")
	f.westNode.Nomad("node", "pool", "apply", harness.File(t, "pool.hcl", `node_pool "gpu" {}`))
	f.westNode.Nomad("acl", "policy", "apply", "read", harness.File(t, "read.hcl", `namespace "*" { policy = "read" }`))
	f.westNode.Nomad("acl", "role", "create", "-name=readers", "-policy=read")
	f.westNode.Put("/v1/acl/auth-method", model.ACLAuthMethod{
		Name: "sso", Type: "JWT", TokenLocality: "global", MaxTokenTTL: model.DurationText(time.Hour),
		Config: &model.ACLAuthMethodConfig{JWKSURL: "http://127.0.0.1:1"},
	}, nil)
	asked := model.ACLToken{Type: "client", Roles: []*model.ACLRoleLink{{Name: "readers"}}}
	var local model.ACLToken
	f.westNode.Put("/v1/acl/token", asked, &local)
	asked.Global = true
	f.westNode.Put("/v1/acl/token", asked, &reader)
	harness.Contains(t, f.west.As(reader.SecretID).Nomad("namespace", "list"), "shop")
	waitText(t, output(f.north.As(reader.SecretID), "job", "status"), "far")
	harness.Contains(t, f.north.Nomad("node", "pool", "list")+f.north.Nomad("acl", "auth-method", "list"), "gpu", "sso")
	harness.Contains(t, f.west.As(local.SecretID).Run("job", "status", "-region=east").Output(), "ACL token not found")

	f.north.Submit(idler("till", `namespace = "shop"`, "count = 4", "true", ""))
	waitText(t, func() string { return f.east.Nomad("quota", "status", "small") }, "96 / 100")
	harness.Contains(t, f.east.Run("namespace", "delete", "shop").Output(), "non-terminal jobs in regions: [north]")
	return reader
}

func (f *federation) rollsOutInOrder(t *testing.T) {
	f.westNode.Nomad("job", "run", spread(t, "one", "fail_all", ""))
	f.waitStates(t, "successful", "successful", "successful")
	east, north, west := f.east.WaitRunning("web", 2)[0], f.north.WaitRunning("web", 1)[0], f.west.WaitRunning("web", 1)[0]
	if healthy := int64(500 * time.Millisecond); north.CreateTime < east.CreateTime+healthy || west.CreateTime < north.CreateTime+healthy {
		t.Errorf("the regions began at %d, %d and %d, and not one after another", east.CreateTime, north.CreateTime, west.CreateTime)
	}
	waitText(t, logOf(f.west, "web"), "howdy one")

	if result := f.east.Run("job", "run", spread(t, "two", "fail_all", "north")); result.Code != 1 {
		t.Errorf("a rollout that fails ended with %d:\n%s", result.Code, result.Output())
	}
	f.waitStates(t, "failed", "failed", "failed")
	waitText(t, func() string { return f.east.Logs(f.east.WaitRunning("web", 2)[0].ID, "t", "stdout") }, "hello one")
	if now := f.west.Allocs("web"); len(now) != 1 {
		t.Errorf("west has %d allocations, though its turn never came", len(now))
	}
}

func (f *federation) bearsACut(t *testing.T, reader model.ACLToken) {
	f.wan.Cut(northSite, true)
	f.east.Nomad("acl", "token", "delete", reader.AccessorID)
	waitText(t, output(f.west.As(reader.SecretID), "job", "status"), "ACL token not found")
	f.north.Submit(idler("alone", "", "", "true", ""))
	f.north.As(reader.SecretID).WaitRunning("alone", 1)
	harness.Contains(t, f.west.Run("job", "status", "-region=north").Output(), "No path to region")
	harness.Contains(t, f.east.Nomad("job", "run", "-detach", spread(t, "three", "fail_local", "")), `region "north" does not answer`)
	waitText(t, func() string { return f.west.Do("GET", "/v1/job/web/deployment", nil).Body }, `"Status":"pending"`)
	f.waitStates(t, "successful", "unknown", "successful")
	harness.Contains(t, f.westNode.Run("why", "web").Output(), "east: 2 of 2", "in north: the region cannot be asked")

	f.east.Restart() // what north is owed, and where it is, must last
	f.wan.Cut(northSite, false)
	healed := time.Now()
	waitText(t, output(f.north.As(reader.SecretID), "job", "status"), "ACL token not found")
	t.Logf("the revoked token stopped working %s after the cut ended", time.Since(healed))
	waitText(t, logOf(f.north, "web"), "three")

	// A copy that is read back and started again must not give its own count to the others.
	for _, cli := range []func(...string) string{f.west.Must, f.west.Nomad} {
		version := f.east.Do("GET", "/v1/job/web/regions", nil).Body
		cli("job", "stop", "-yes", "-detach", "web")
		cli("job", "start", "-detach", "web")
		harness.Contains(t, f.east.Do("GET", "/v1/job/web/regions", nil).Body, version[:strings.Index(version, "State")])
	}
	harness.Contains(t, f.west.Run("job", "plan", harness.File(t, "web.hcl", idler("web", "", "", "true", ""))).Output(), "runs on in east, north")
	f.wan.Cut(eastSite, true)
	cut := time.Now()
	harness.Contains(t, f.west.Run("job", "status", "-region=east").Output(), "No path to region")
	if took := time.Since(cut); took > 12*time.Second {
		t.Errorf("a request for a region that was just lost took %s", took)
	}
	if stop := f.north.Run("job", "stop", "-global", "-detach", "web"); stop.Code != 2 || !strings.Contains(stop.Output(), `run in region "east"`) {
		t.Errorf("a stop that missed a region ended with %d:\n%s", stop.Code, stop.Output())
	}
	f.west.WaitRunning("web", 0)
	harness.Contains(t, f.west.Run("namespace", "apply", "late").Output(), "up to the authoritative region")
	harness.Contains(t, f.westNode.Nomad("job", "status", "-region=north"), "alone")
}

func TestAJoinTokenAddsARegionToASecureCluster(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var root *harness.Agent
	secure := func(config string, args ...string) *harness.Agent {
		a := harness.New(t, harness.Options{Bare: true, Host: harness.NewHost(t), Config: config, Args: args})
		root = cmp.Or(root, a)
		a.URL, a.CACert, a.Token = "https://"+a.IP+":4646", filepath.Join(root.DataDir, "tls/ca.pem"), root.Token
		a.Launch()
		return a
	}
	namesOf := func(a *harness.Agent) string {
		certificate, err := pki.ParseCertificate([]byte(fileOf(t, a, "tls/agent.pem")))
		testkit.Must(t, err)
		return strings.Join(certificate.DNSNames, " ") + " "
	}
	east := secure(`tls { dns_names = ["api.example.com"] }`, "-server", "-secure", "-region=east")
	east.WaitLog("-join-token")
	east.Token = fileOf(t, east, "management.token")
	east.Must("server", "members", "-tls-server-name=api.example.com")
	token := strings.TrimSpace(east.Must("join-token", "create", "-new-region=west"))
	secure("", "-server", "-region=south", "-servers", east.IP, "-join-token", token).WaitLog("pass -region west")

	west := secure(`server { node_dns_names = ["*.nodes.example.com"] }`, "-server", "-region=west", "-servers", east.IP, "-join-token", token)
	west.WaitLog("has caught up")
	west.WaitLog("to add a client")
	node := secure(`tls { dns_names = ["a.nodes.example.com", "api.example.com"] }`,
		"-client", "-region=west", "-servers", west.IP, "-join-token", fileOf(t, west, "join-client.token"))
	waitText(t, output(east, "node", "status", "-region=west"), "ready")
	if names := namesOf(node); !strings.Contains(names, "a.nodes.example.com") || strings.Contains(names, "api.") {
		t.Errorf("the node's certificate is for %s", names)
	}
	node.WaitLog("node_dns_names must allow")
	before := fileOf(t, node, "tls/agent.pem")
	east.Nomad("node", "identity", "renew", "-region=west", node.NodeID())
	waitText(t, func() string { return fmt.Sprint("renewed ", fileOf(t, node, "tls/agent.pem") != before) }, "renewed true")
	harness.Contains(t, node.Do("GET", "/v1/metrics", nil).Body, "tls.cert.expiration_seconds", "tls.ca.expiration_seconds")

	node.Must("namespace", "apply", "shop")
	harness.Contains(t, east.Must("namespace", "list"), "shop")
	harness.Contains(t, west.Run("join-token", "create", "-new-region=south").Output(), "only the first region")
	secure("", "-server", "-region=west", "-servers", east.IP, "-join-token", token).WaitLog("has its first server already")
	if _, err := os.Stat(filepath.Join(west.DataDir, "management.token")); err == nil {
		t.Error("the second region has made a management token of its own")
	}
}

func TestARegionWithACLsOffIsToldSo(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	east := harness.Start(t, harness.Options{ServerOnly: true, Config: `region = "east"
		acl { enabled = true }`})
	open := harness.Start(t, harness.Options{ServerOnly: true, Expect: 1, Join: []*harness.Agent{east}, Config: `region = "open"
		server { authoritative_region = "east" }`})
	open.WaitLog("set acl.enabled")
	harness.Contains(t, east.As(rootToken).Run("job", "status").Output(), `not found in region "east"`, "mistyped", "-global")
}

func TestZonesAndReadersDecideWhoVotes(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all := map[string]*harness.Agent{}
	start := func(name, settings string) {
		all[name] = harness.Start(t, harness.Options{
			Name: name, ServerOnly: true, Join: slices.Collect(maps.Values(all)),
			Config: "server { " + settings + ` }
				autopilot { enable_redundancy_zones = true, server_stabilization_time = "1s", last_contact_threshold = "5s" }`,
		})
	}
	voters := func() string {
		var raft struct{ Servers []map[string]any }
		if err := all["a1"].Try("GET", "/v1/operator/raft/configuration", nil, &raft); err != nil {
			return err.Error()
		}
		var names []string
		for _, server := range raft.Servers {
			if server["Voter"] == true {
				names = append(names, strings.TrimSuffix(fmt.Sprint(server["Node"]), ".global"))
			}
		}
		return fmt.Sprint(slices.Sorted(slices.Values(names)))
	}
	start("a1", `redundancy_zone = "a"`)
	start("reader", "non_voting_server = true")
	start("b1", `redundancy_zone = "b"`)
	start("c1", `redundancy_zone = "c"`)
	waitText(t, voters, "[a1 b1 c1]")
	start("c2", `redundancy_zone = "c"`)
	all["c1"].Kill()
	waitText(t, voters, "[a1 b1 c2]")
	all["reader"].PutVariable("through/reader", map[string]string{"a": "b"})
}

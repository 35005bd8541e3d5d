package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"caravan/internal/node/external"
)

// consulTag tells Caravan's servers from Nomad's, which have the same service name.
const consulTag = "caravan"

const advertiseEvery = 10 * time.Second

// serversInConsul returns the addresses under which servers advertise a port.
func (a *Agent) serversInConsul(ctx context.Context, port string) (addresses []string) {
	if a.config.Consul.Address == "" {
		return nil
	}
	var found []struct {
		ServiceAddress string
		ServicePort    int
	}
	consul, err := external.Consul(a.config.Consul)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, a.config.Consul.Timeout)
		defer cancel()
		_, err = consul.Do(ctx, http.MethodGet, "/v1/catalog/service/"+a.config.Consul.ServerServiceName,
			url.Values{"tag": {consulTag, port}, "stale": {""}}, nil, &found)
	}
	if err != nil {
		a.logger.Debug("cannot ask Consul for servers", "error", err)
	}
	for _, server := range found {
		addresses = append(addresses, net.JoinHostPort(server.ServiceAddress, strconv.Itoa(server.ServicePort)))
	}
	return addresses
}

type consulService struct {
	ID, Name, Address string
	Port              int
	Tags              []string
	Check             map[string]any
}

func (a *Agent) consulServices() (services []consulService) {
	settings := a.config.Consul
	add := func(role, name, tag, advertised, bound string) {
		host, port, _ := net.SplitHostPort(advertised)
		service := consulService{
			ID: fmt.Sprintf("_caravan-%s-%s-%s", role, tag, advertised), Name: name, Address: host,
			Tags: append([]string{tag, consulTag}, settings.Tags...),
		}
		service.Port, _ = strconv.Atoi(port)
		if boundHost, _, _ := net.SplitHostPort(bound); settings.ChecksUseAdvertise || net.ParseIP(boundHost).IsUnspecified() {
			bound = advertised
		}
		service.Check = map[string]any{"Name": fmt.Sprintf("Caravan %s %s check", role, tag), "Interval": "10s", "Timeout": "5s", "TCP": bound}
		if tag == "http" && !a.config.TLS.VerifyHTTPSClient {
			scheme := map[bool]string{false: "http", true: "https"}[a.config.TLS.HTTP]
			service.Check["HTTP"], service.Check["TLSSkipVerify"] = scheme+"://"+bound+"/v1/agent/health?type="+role, true
			delete(service.Check, "TCP")
		}
		services = append(services, service)
	}
	listen, advertise := a.config.Listen, a.config.Advertise
	if a.config.Server.Enabled {
		add("server", settings.ServerServiceName, "http", advertise.HTTP, listen.HTTP[0])
		add("server", settings.ServerServiceName, "rpc", advertise.RPC, listen.RPC)
		add("server", settings.ServerServiceName, "serf", advertise.Serf, listen.Serf)
	}
	if a.config.Client.Enabled {
		add("client", settings.ClientServiceName, "http", advertise.HTTP, listen.HTTP[0])
	}
	return services
}

// advertiseInConsul keeps the agent registered, though Consul starts late or forgets.
func (a *Agent) advertiseInConsul() {
	consul, err := external.Consul(a.config.Consul)
	if err != nil {
		a.logger.Error("cannot advertise in Consul", "error", err)
		return
	}
	services, failing := a.consulServices(), false
	for pause := time.Duration(0); a.pause(pause); {
		ctx, cancel := context.WithTimeout(a.ctx, a.config.Consul.Timeout)
		var registered map[string]struct{}
		_, err := consul.Do(ctx, http.MethodGet, "/v1/agent/services", nil, nil, &registered)
		for _, service := range services {
			if _, there := registered[service.ID]; err == nil && !there {
				_, err = consul.Do(ctx, http.MethodPut, "/v1/agent/service/register", nil, service, nil)
			}
		}
		cancel()
		if err != nil && !failing && a.ctx.Err() == nil {
			a.logger.Warn("cannot advertise in Consul; still trying", "error", err)
		}
		pause, failing = advertiseEvery, err != nil
		if failing {
			pause = time.Second
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, service := range services {
		_, _ = consul.Do(ctx, http.MethodPut, "/v1/agent/service/deregister/"+service.ID, nil, nil, nil) // its check shows that it is gone
	}
}

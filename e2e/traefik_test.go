package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestTraefikFollowsARollingUpdate(t *testing.T) {
	for provider, flags := range map[string]string{
		"consul": "--providers.consulcatalog.endpoint.address=%s --providers.consulcatalog.exposedByDefault=false --providers.consulcatalog.refreshInterval=100ms",
		"nomad":  "--providers.nomad.endpoint.address=http://%s --providers.nomad.exposedByDefault=false --providers.nomad.refreshInterval=100ms",
	} {
		t.Run(provider, func(t *testing.T) {
			if !harness.Enter(t) {
				return
			}
			sealed.Need(t, "traefik", "busybox")
			agent := harness.Start(t, harness.Options{})
			harness.Spawn(t, nil, "traefik", strings.Fields(fmt.Sprintf(flags, strings.TrimPrefix(agent.URL, "http://"))+
				" --entrypoints.web.address=127.0.0.1:8000 --providers.providersThrottleDuration=10ms --global.checkNewVersion=false --global.sendAnonymousUsage=false")...)
			// A version is healthy only once it has a file here, which holds its rollout at the first replacement.
			gates := harness.Dir(t)
			open := func(version string) { testkit.Must(t, os.WriteFile(filepath.Join(gates, version), nil, 0o644)) }
			job := func(version string) string {
				gate := checkBlock("gate", `type = "script"`, `command = "test"`, fmt.Sprintf(`args = ["-e", %q]`, filepath.Join(gates, version)))
				return groupJob("shop", "service", "count = 2", `update { min_healthy_time = "100ms" }`, "network {\nport \"http\" {}\n}", scriptTask("t",
					"echo "+version+" >local/index.html; exec busybox httpd -f -p $NOMAD_PORT_http -h local", `kill_signal = "SIGTERM"`, `shutdown_delay = "1s"`,
					"service {\nname = \"gate\"", gate, "}",
					fmt.Sprintf("service {\nname = \"shop\"\nport = \"http\"\nprovider = %q\ntags = [\"traefik.enable=true\", \"traefik.http.routers.shop.rule=Host(`shop.test`)\"]\n"+
						"check {\ntype = \"http\"\npath = \"/\"\ninterval = \"1s\"\ntimeout = \"5s\"\n}\n}", provider)))
			}
			traefik := harness.At(t, "http://127.0.0.1:8000")
			visits := func() (pages string) {
				for range 4 {
					response, _ := traefik.Send("GET", "/", nil, "Host", "shop.test")
					pages += strings.TrimSpace(response.Body) + " "
				}
				return pages
			}
			open("v1")
			agent.Submit(job("v1"))
			awaitText(t, visits, "v1 v1 v1 v1")
			awaitText(t, bodyOf(agent, "/v1/job/shop/deployment"), `"Status":"successful"`)
			agent.Submit(job("v2"))
			awaitText(t, visits, "v1", "v2")
			open("v2")
			awaitText(t, visits, "v2 v2 v2 v2")
		})
	}
}

func TestTraefiksDockerProviderRoutesToATaskOnTheEngine(t *testing.T) {
	sealed.Need(t, "traefik")
	if !harness.Enter(t) {
		return
	}
	startDockerd(t, harness.Dir(t))
	y := newYard(t, harness.Options{Config: "plugin \"docker\" {\nconfig { engine = \"docker\" }\n}"})
	harness.Spawn(t, nil, "traefik", "--providers.docker.exposedByDefault=false", "--entrypoints.web.address=127.0.0.1:8000",
		"--providers.providersThrottleDuration=10ms", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false")
	traefik := harness.At(t, "http://127.0.0.1:8000")
	for name, label := range map[string]string{
		"plain":  "",
		"sticky": `"traefik.http.services.sticky.loadbalancer.sticky.cookie" = "true"`,
		"given":  `"traefik.http.services.given.loadbalancer.server.port" = "80"`,
	} {
		config := fmt.Sprintf("ports = [\"http\"]\nlabels = {\n\"traefik.enable\" = \"true\"\n\"traefik.http.routers.%[1]s.rule\" = \"Host(`%[1]s.test`)\"\n%s\n}", name, label)
		y.submit(groupJob(name, "service", "network {\nport \"http\" { to = 80 }\n}", shellTask("web", "docker", serveAllocID("80"), config, "")))
		id := y.WaitRunning(name, 1)[0].ID
		awaitText(t, func() string {
			response, _ := traefik.Send("GET", "/", nil, "Host", name+".test")
			return response.Body
		}, id)
		awaitPage(t, "http://"+y.address(id, "http"), id)
	}
}

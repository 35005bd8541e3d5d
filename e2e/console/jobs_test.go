package console

import (
	"fmt"
	"strings"
)

// shop is a web service with a check, which logs to both streams.
type shop struct {
	id, version, checkPath string
	count, canary, memory  int
	// host gives it a route.
	host string
	// upstreams puts it in the mesh. An empty list does too.
	upstreams []string
}

func (s shop) file() string {
	mode, connect := "host", ""
	if s.upstreams != nil {
		for i, name := range s.upstreams {
			connect += fmt.Sprintf("upstreams {\ndestination_name = %q\nlocal_bind_port = %d\n}\n", name, 7000+i)
		}
		mode, connect = "bridge", "\nconnect {\nsidecar_service {\nproxy {\n"+connect+"}\n}\n}"
	}
	if s.host != "" {
		connect += fmt.Sprintf("\nroute { host = %q }", s.host)
	}
	return fmt.Sprintf(`job %[1]q {
  update {
    canary           = %[5]d
    max_parallel     = 2
    min_healthy_time = "100ms"
  }

  group "web" {
    count = %[4]d

    migrate { min_healthy_time = "100ms" }

    network {
      mode = %[7]q
      port "http" {}
    }

    service {
      name = %[1]q
      port = "http"
      tags = ["http", %[2]q]%[8]s

      check {
        name     = "ready"
        type     = "http"
        path     = %[3]q
        interval = "1s"
        timeout  = "1m"
      }
    }

    task "server" {
      driver       = "raw_exec"
      kill_timeout = "1s"

      env {
        VERSION = %[2]q
      }

      config {
        command = "/bin/sh"
        args    = ["local/serve.sh"]
      }

      template {
        destination = "local/serve.sh"
        data        = <<-EOF
          echo "$VERSION" >local/index.html
          echo "serving $VERSION on port $NOMAD_PORT_http"
          echo "warning: the cache is cold" >&2
          exec busybox httpd -f -vv -h local -p "$NOMAD_PORT_http" 2>&1
        EOF
      }

      resources {
        cpu    = 500
        memory = %[6]d
      }
    }
  }
}
`, s.id, s.version, s.checkPath, s.count, s.canary, s.memory, mode, connect)
}

// scripted is a job of one shell task.
func scripted(id, inJob, script string, memory int) string {
	return fmt.Sprintf(`job %q {
  %s
  group "main" {
    task "main" {
      driver       = "raw_exec"
      kill_timeout = "1s"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources { memory = %d }
    }
  }
}
`, id, inJob, script, memory)
}

func inGroup(job, lines string) string {
	return strings.Replace(job, `group "main" {`, "group \"main\" {\n"+lines, 1)
}

const (
	// forever outlasts any test.
	forever  = "exec sleep 3600"
	quick    = `update { min_healthy_time = "1ms" }`
	nightly  = "type = \"batch\"\nperiodic { crons = [\"0 3 * * * 2099\"] }" // the year keeps it from launching in a test
	onDemand = "type = \"batch\"\nparameterized {\nmeta_required = [\"size\"]\n}"
)

const serialDevice = `cdiVersion: 0.7.0
kind: example.com/serial
devices: [{name: zigbee, containerEdits: {deviceNodes: [{path: /dev/zigbee, hostPath: /dev/null}]}}]
`

const pipeline = `job "report" {
  type = "batch"
  dynamic "group" {
    for_each = { extract = { job = "ledger" }, total = { group = "extract" }, chart = { group = "extract" }, send = { group = "chart" } }
    labels   = [group.key]
    content {
      depends_on {
        job   = lookup(group.value, "job", "")
        group = lookup(group.value, "group", "")
      }
      task "main" {
        driver = "raw_exec"
        config {
          command = "sleep"
          args    = [group.key == "chart" ? "3600" : "0"]
        }
        resources { memory = 32 }
      }
    }
  }
}`

// caller has no port of its own, and calls two services through the mesh.
const caller = `job "caller" {
  group "main" {
    scaling {
      min = 1
      max = 2
      auto { memory = 80 }
    }
    network { mode = "bridge" }
    service {
      name = "caller"
      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "payments"
              local_bind_port  = 7000
            }
            upstreams {
              destination_name = "ledger"
              local_bind_port  = 7001
            }
          }
        }
      }
    }
    task "main" {
      driver       = "raw_exec"
      kill_timeout = "1s"
      config {
        command = "/bin/sh"
        args    = ["-c", "for i in $(seq 3600); do sleep 2; for port in 7000 7001; do busybox wget -qO- 127.0.0.1:$port; done; done"]
      }
      action "greet" {
        command = "/bin/sh"
        args    = ["-c", "echo hello from $NOMAD_JOB_ID"]
      }
      resources { memory = 64 }
    }
  }
}`

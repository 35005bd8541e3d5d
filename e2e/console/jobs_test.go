package console

import "fmt"

// shop is a web service with a check, which logs to both streams.
type shop struct {
	id, version, checkPath string
	count, canary, memory  int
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
        timeout  = "1s"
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

const (
	quick    = `update { min_healthy_time = "1ms" }`
	nightly  = "type = \"batch\"\nperiodic { crons = [\"0 3 * * *\"] }"
	onDemand = "type = \"batch\"\nparameterized {\nmeta_required = [\"size\"]\n}"
)

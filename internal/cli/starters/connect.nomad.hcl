# A client reaches Redis through the mesh, over mutual TLS, at a port on its own loopback.
job "example" {
  group "cache" {
    network {
      mode = "bridge"
    }

    service {
      name = "cache"
      port = "6379"

      connect {
        sidecar_service {}
      }
    }

    task "redis" {
      driver = "docker"

      config {
        image = "redis:7"
      }
    }
  }

  group "client" {
    network {
      mode = "bridge"
    }

    service {
      name = "client"

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "cache"
              local_bind_port  = 6379
            }
          }
        }
      }
    }

    task "count" {
      driver = "docker"

      config {
        image   = "redis:7"
        command = "sh"
        args    = ["-c", "while sleep 1; do redis-cli incr visits; done"]
      }
    }
  }
}

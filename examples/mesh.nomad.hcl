# A client that reaches a service through the mesh, over mutual TLS.
# It needs root, but no Consul, CNI plugins or Envoy.
#
#   sudo caravan up examples/mesh.nomad.hcl

variable "image" {
  default = "busybox:1.37"
}

job "mesh" {
  group "api" {
    network {
      mode = "bridge"
    }

    service {
      name = "api"
      port = "8080"

      connect {
        sidecar_service {}
      }
    }

    task "httpd" {
      driver = "docker"

      # It listens on loopback, so the mesh is the only way in.
      config {
        image   = var.image
        command = "httpd"
        args    = ["-f", "-p", "127.0.0.1:8080", "-h", "/local"]
        init    = true
      }

      template {
        destination = "local/index.html"
        data        = "Hello through the mesh\n"
      }

      resources {
        cpu    = 50
        memory = 32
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
              destination_name = "api"
              local_bind_port  = 9000
            }
          }
        }
      }
    }

    task "wget" {
      driver = "docker"

      config {
        image   = var.image
        command = "sh"
        args    = ["-c", "while sleep 1; do wget -q -O - http://${NOMAD_UPSTREAM_ADDR_api}/; done"]
        init    = true
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}

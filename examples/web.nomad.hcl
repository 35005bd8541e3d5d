# A web server in a container, with a route, a health check and safe rollouts.
# It needs root, but not Docker.
#
#   sudo caravan up examples/web.nomad.hcl

variable "image" {
  default = "busybox:1.37"
}

job "web" {
  update {
    max_parallel     = 1
    min_healthy_time = "2s"
    auto_revert      = true
  }

  group "web" {
    count = 2

    network {
      mode = "bridge"

      port "http" {
        to = 8080
      }
    }

    service {
      name = "web"
      port = "http"

      route {
        host = "web.localhost"
      }

      check {
        type     = "http"
        path     = "/"
        interval = "2s"
        timeout  = "1s"
      }
    }

    task "httpd" {
      driver = "docker"

      config {
        image   = var.image
        command = "httpd"
        args    = ["-f", "-p", "8080", "-h", "/local"]
        init    = true
      }

      template {
        destination = "local/index.html"
        data        = <<-EOT
          Hello from {{ env "NOMAD_ALLOC_NAME" }}
        EOT
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}

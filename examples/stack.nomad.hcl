# A database, a migration and a web app, which come up in that order. It needs root.
# So that one small image will do, the database is a web server that stores what is posted to it.
#
#   sudo caravan up examples/stack.nomad.hcl

variable "image" {
  default = "busybox:1.37"
}

job "stack" {
  update {
    min_healthy_time = "1s"
  }

  group "db" {
    # Its data is in /local, which this keeps through an update, and takes along when the node is drained.
    ephemeral_disk {
      sticky  = true
      migrate = true
    }

    network {
      mode = "bridge"
    }

    service {
      name = "db"
      port = "5000"

      connect {
        sidecar_service {}
      }

      check {
        type     = "script"
        task     = "db"
        command  = "wget"
        args     = ["-q", "-O", "/dev/null", "http://127.0.0.1:5000/cgi-bin/store"]
        interval = "2s"
        timeout  = "5s"
      }
    }

    task "db" {
      driver = "docker"

      config {
        image   = var.image
        command = "sh"
        args    = ["-ec", "sleep 2; echo the database is up; exec httpd -f -p 127.0.0.1:5000 -h /local"]
        init    = true
      }

      template {
        destination = "local/cgi-bin/store"
        perms       = "755"
        data        = <<-EOF
          #!/bin/sh
          [ -z "$CONTENT_LENGTH" ] || head -c "$CONTENT_LENGTH" >/local/schema
          printf 'Content-Type: text/plain\r\n\r\n'
        EOF
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }

  group "web" {
    count = 2

    # Nothing of this group starts before the database is healthy.
    depends_on {
      group = "db"
    }

    # A new version starts each replacement before it stops the old allocation.
    update {
      max_surge = 1
    }

    network {
      mode = "bridge"

      port "http" {
        to = 8080
      }
    }

    service {
      name = "shop"
      port = "http"

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "db"
              local_bind_port  = 5000
            }
          }
        }
      }

      check {
        type     = "http"
        path     = "/"
        interval = "2s"
        timeout  = "5s"
      }
    }

    # It runs once for each version of the job, however many allocations that has.
    task "migrate" {
      driver = "docker"

      lifecycle {
        hook = "predeploy"
      }

      config {
        image   = var.image
        command = "sh"
        args    = ["-ec", "wget -q -O - --post-data 'schema 1' http://127.0.0.1:5000/cgi-bin/store; echo migrated to schema 1"]
        init    = true
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }

    task "web" {
      driver = "docker"

      config {
        image   = var.image
        command = "sh"
        args    = ["-ec", "wget -q -O /local/index.html http://127.0.0.1:5000/schema; echo serving $(cat /local/index.html); exec httpd -f -p 8080 -h /local"]
        init    = true
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}

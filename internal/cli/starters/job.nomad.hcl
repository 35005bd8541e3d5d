# Try this job with "caravan up FILE", or give it to a cluster with "caravan job run FILE".

# Change a variable with -var image=redis:8.
variable "image" {
  type    = string
  default = "redis:7"
}

job "example" {
  # A service runs until it is stopped. The other types are batch, system and sysbatch.
  type = "service"

  # Replace one allocation at a time, and go back if the new version is not healthy.
  update {
    max_parallel     = 1
    min_healthy_time = "10s"
    healthy_deadline = "3m"
    auto_revert      = true
  }

  # The tasks of a group run together, on one node. Each copy is an allocation.
  group "cache" {
    count = 1

    # The node picks a free port, and forwards it to 6379 in the container.
    network {
      port "db" {
        to = 6379
      }
    }

    # Other tasks find healthy copies under the name redis.service.consul.
    service {
      name     = "redis"
      port     = "db"
      provider = "nomad"

      check {
        type     = "tcp"
        interval = "10s"
        timeout  = "2s"
      }
    }

    # After two restarts in 30 minutes the allocation fails, and is placed anew.
    restart {
      attempts = 2
      interval = "30m"
      delay    = "15s"
      mode     = "fail"
    }

    task "redis" {
      # Docker need not be installed. The other drivers are exec, raw_exec, java and podman.
      driver = "docker"

      config {
        image = var.image
        ports = ["db"]
      }

      resources {
        cpu    = 500 # MHz
        memory = 256 # MiB
      }
    }
  }
}

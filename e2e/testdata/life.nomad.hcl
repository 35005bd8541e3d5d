variable "edition" {
  default = "1"
}

job "life" {
  meta {
    team = "a"
  }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  affinity {
    attribute = "${node.datacenter}"
    value     = "dc1"
    weight    = 50
  }

  spread {
    attribute = "${node.datacenter}"
    target "dc1" {
      percent = 100
    }
  }

  ui {
    description = "Goes through every step"
    link {
      label = "home"
      url   = "http://home.example"
    }
  }

  group "g" {
    update {
      min_healthy_time = "10ms"
      health_check     = "task_states"
      canary           = 1
    }

    scaling {
      min = 1
      max = 3
      policy {
        cooldown = "1m"
      }
    }

    network {
      port "http" {}
    }

    service {
      name     = "life"
      provider = "nomad"
      port     = "http"
      tags     = ["a"]

      check {
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
      }
    }

    task "t" {
      driver       = "raw_exec"
      kill_timeout = "100ms"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo hello; exec sleep 600"]
      }

      env {
        EDITION = var.edition
      }

      template {
        destination = "local/note"
        data        = "note"
      }

      action "greet" {
        command = "/bin/echo"
        args    = ["hello"]
      }
    }
  }
}

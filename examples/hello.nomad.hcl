# The least that runs: it needs no root, no network and no image.
#
#   caravan up examples/hello.nomad.hcl
#   caravan up -var name=you examples/hello.nomad.hcl

variable "name" {
  default = "world"
}

job "hello" {
  type = "batch"

  group "greeters" {
    count = 2

    task "greet" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Hello, $NAME, from allocation ${NOMAD_ALLOC_INDEX} on ${node.unique.name}\""]
      }

      env {
        NAME = var.name
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}

# A job that runs every night, and never twice at once.
#
#   caravan agent -dev
#   caravan job run examples/periodic.nomad.hcl
#   caravan job periodic force nightly

job "nightly" {
  type = "batch"

  periodic {
    crons            = ["30 3 * * *"]
    time_zone        = "Europe/Paris"
    prohibit_overlap = true
  }

  group "report" {
    task "df" {
      driver = "raw_exec"

      config {
        command = "df"
        args    = ["-h", "."]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}

# A job that runs once for each piece of work that it is given.
#
#   caravan agent -dev
#   caravan job run examples/dispatch.nomad.hcl
#   caravan job dispatch -wait -meta unit=w count README.md

job "count" {
  type = "batch"

  parameterized {
    payload       = "required"
    meta_optional = ["unit"]
  }

  meta {
    unit = "l"
  }

  group "count" {
    task "wc" {
      driver = "raw_exec"

      config {
        command = "wc"
        args    = ["-${NOMAD_META_unit}", "local/input"]
      }

      dispatch_payload {
        file = "input"
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}

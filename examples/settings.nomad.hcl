# A task whose environment follows a variable and a key, with no Vault or Consul.
# It restarts when either changes.
#
#   caravan agent -dev
#   caravan job run examples/settings.nomad.hcl
#   caravan var put nomad/jobs/settings user=ada
#   caravan kv put settings/greeting Welcome
#   caravan job logs -f settings

job "settings" {
  group "app" {
    update {
      min_healthy_time = "1s"
    }

    task "show" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"$GREETING, $USER_NAME\"; exec sleep 86400"]
      }

      template {
        destination = "secrets/app.env"
        env         = true
        splay       = "0s"
        data        = <<-EOT
          GREETING={{ keyOrDefault "settings/greeting" "Hello" | toJSON }}
          {{ if nomadVarExists "nomad/jobs/settings" -}}
          USER_NAME={{ with nomadVar "nomad/jobs/settings" }}{{ .user.Value | toJSON }}{{ end }}
          {{ else -}}
          USER_NAME=stranger
          {{ end -}}
        EOT
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}

# Keeps the cluster in step with a git repository. The node needs git and caravan under /usr.
#
#   caravan var put nomad/jobs/sync token=TOKEN      # with ACLs on: a token that may write all that the folder declares
#   caravan job run -var repository=https://git.example.com/ops/cluster.git examples/sync.nomad.hcl
#   caravan job logs -f sync
#
# Whoever can push to the branch has that token's rights. For a private repository, add the item git_credentials to
# the variable, as https://USER:PASSWORD@HOST.

variable "repository" {
  default = "https://git.example.com/ops/cluster.git"
}

variable "branch" {
  default = "main"
}

variable "folder" {
  default = "."
}

variable "seconds" {
  default = 60
}

job "sync" {
  group "sync" {
    task "sync" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["local/sync.sh", var.repository, var.branch, var.folder, var.seconds]
      }

      env {
        CARAVAN_ADDR = "unix://${NOMAD_SECRETS_DIR}/api.sock"
        HOME         = "${NOMAD_TASK_DIR}"
      }

      identity {
        env = true
      }

      template {
        destination = "secrets/sync.env"
        env         = true
        data        = <<-EOT
          {{ if nomadVarExists "nomad/jobs/sync" }}{{ with nomadVar "nomad/jobs/sync" }}
          {{ with .token }}CARAVAN_TOKEN={{ .Value }}{{ end }}
          {{ with .git_credentials }}GIT_CREDENTIALS={{ .Value | toJSON }}{{ end }}
          {{ end }}{{ end }}
        EOT
      }

      template {
        destination = "local/sync.sh"
        data        = <<-EOT
          logins="$NOMAD_SECRETS_DIR/git-credentials" copy="$NOMAD_TASK_DIR/copy"
          printf '%s\n' "$GIT_CREDENTIALS" >"$logins"
          while :; do
            rm -rf "$copy"
            # A Compose file can read variables, so apply gets only those that it needs.
            git -c user.email=sync -c credential.helper="store --file=$logins" clone -q --depth 1 --branch "$2" -- "$1" "$copy" &&
              env -u GIT_CREDENTIALS caravan apply -prune -detach "$copy/$3"
            sleep "$4"
          done
        EOT
      }

      resources {
        memory = 256
      }
    }
  }
}

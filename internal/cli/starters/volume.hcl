# Make this folder on a node with "caravan volume create FILE".
type      = "host"
name      = "data"
plugin_id = "mkdir"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

parameters {
  mode = "0755"
}

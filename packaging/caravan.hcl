# One machine that is both server and node, with TLS and ACLs, and its API on loopback.
# Once it has started, root sets the command line up with: . /var/lib/caravan/cli.env
# For a cluster, see /usr/share/doc/caravan/docs/production.md.
data_dir  = "/var/lib/caravan"
bind_addr = "127.0.0.1"
secure    = true

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}

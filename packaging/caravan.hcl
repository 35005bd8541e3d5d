# One machine that is both server and node. Its API is on loopback, and open to every local user.
# For a cluster, or for ACLs and TLS, see /usr/share/doc/caravan/docs/production.md.
data_dir  = "/var/lib/caravan"
bind_addr = "127.0.0.1"

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}

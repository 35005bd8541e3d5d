# Store this with "caravan var put @FILE". The tasks of job "example" may read this path.
path = "nomad/jobs/example"

items {
  user     = "app"
  password = "change me"
}

# Make or change this pool with "caravan node pool apply FILE".
node_pool "example" {
  description = "Nodes for one kind of work"

  meta {
    owner = "platform"
  }

  # Overrides the cluster's settings for the jobs in this pool.
  scheduler_config {
    scheduler_algorithm = "spread"
  }
}

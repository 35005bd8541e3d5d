# Apply with: caravan quota apply spec.hcl
# Then attach it: caravan namespace apply -quota team-a NAMESPACE
name        = "team-a"
description = "What team A's namespaces may hold together"

# One block for each region. Zero, or no key, is no limit; a negative number allows nothing.
limit {
  region = "global"

  region_limit {
    cpu        = 4000 # MHz
    memory     = 8192 # MiB
    memory_max = 0

    # device "nvidia/gpu" { count = 2 }

    storage {
      variables    = 10 # MiB
      host_volumes = "100 GiB"
    }
  }
}

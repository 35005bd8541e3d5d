# Have a plugin make this volume with "caravan volume create FILE".
type      = "csi"
id        = "data"
name      = "data"
plugin_id = "disks"

capacity_min = "10GiB"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

mount_options {
  fs_type = "ext4"
}

package csi

import (
	"cmp"
	"reflect"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
)

func importVolumes(r *importing.Run) {
	for _, stub := range importing.List[api.CSIVolumeListStub](r, "CSI volume", "*", "volumes?type=csi") {
		importVolume(r, stub.Namespace, stub.ID)
	}
}

// importVolume registers a provider's volume. Its plugin need not run yet.
func importVolume(r *importing.Run, namespace, id string) {
	name, path := importing.Qualified(namespace, id), "volume/csi/"+importing.Escape(id)
	v, err := importing.Read[api.CSIVolume](r, r.From, namespace, path)
	if err != nil {
		r.Tell("CSI volume", name, importing.Unreadable, err.Error())
		return
	}
	now, err := importing.Existing[api.CSIVolume](r, namespace, path)
	o := importing.Object{Kind: "CSI volume", Name: name, Exists: now != nil, Err: err}
	o.Same = now != nil && now.PluginID == v.PluginID && now.ExternalID == cmp.Or(v.ExternalID, v.ID) &&
		reflect.DeepEqual(now.RequestedCapabilities, v.RequestedCapabilities)
	o.Notes = []string{`Nomad shows no volume's secrets or mount_flags: if it has any, give them again with "caravan volume register"`}
	if len(v.ReadAllocs)+len(v.WriteAllocs) > 0 {
		o.Notes = append(o.Notes, "it is in use in Nomad: stop its job there before that starts here")
	}
	o.Write = func() error {
		v.Secrets, v.Allocations = nil, nil
		if v.MountOptions != nil {
			v.MountOptions.MountFlags = []string{"[REDACTED]"} // which keeps those that are stored
		}
		return r.Write(namespace, path+importing.KeepIdentity, api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{&v}})
	}
	r.CompareAndCopy(o)
}

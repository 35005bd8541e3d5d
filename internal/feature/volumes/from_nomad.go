package volumes

import (
	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
)

// reportVolumes only names host volumes, since their data is on the nodes.
func reportVolumes(r *importing.Run) {
	host, _ := importing.Read[[]api.HostVolumeStub](r, r.From, "*", "volumes?type=host") // an older Nomad has none
	for _, v := range host {
		r.Tell("host volume", importing.Qualified(v.Namespace, v.Name), importing.LeftOut,
			`once its node has moved, offer its folder again with "caravan volume register"`)
	}
}

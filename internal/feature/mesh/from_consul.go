package mesh

import (
	consul "github.com/hashicorp/consul/api"

	"caravan/internal/feature/importing"
)

// reportIntentions names Consul's intentions, which are not copied.
func reportIntentions(r *importing.Run) {
	if r.Consul == nil {
		return
	}
	q := (&consul.QueryOptions{}).WithContext(r.Ctx)
	intentions, _, _ := r.Consul.Connect().Intentions(q) // a Consul with no mesh has none
	for _, i := range intentions {
		r.Tell("intention", i.SourceName+" -> "+i.DestinationName, importing.LeftOut, `make it again with "caravan intention create"`)
	}
}

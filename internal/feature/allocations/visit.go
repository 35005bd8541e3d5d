package allocations

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/store"
	"caravan/internal/spec/driverspec"
)

// nameVisit gives an exec with a user or an image a path that older nodes lack, since they would ignore both.
func nameVisit(r *http.Request) {
	if base, isExec := strings.CutSuffix(r.URL.Path, "/exec"); isExec && r.URL.Query().Get("user")+r.URL.Query().Get("image") != "" {
		r.URL.Path, r.URL.RawPath = base+"/visit", ""
	}
}

// mayBringImage refuses a debugging image in a namespace whose jobs may run no images.
func mayBringImage(c *httpapi.Call, alloc *model.Allocation) error {
	limits := model.Val(model.Val(store.Namespaces.Get(c.State, alloc.Namespace)).Capabilities)
	allowed := func(d driverspec.Descriptor) bool {
		enabled := len(limits.EnabledTaskDrivers) == 0 || slices.Contains(limits.EnabledTaskDrivers, d.Name)
		return d.Isolation == driverspec.Image && enabled && !slices.Contains(limits.DisabledTaskDrivers, d.Name)
	}
	if c.Query.Get("image") == "" || slices.ContainsFunc(builtin.Descriptors, allowed) {
		return nil
	}
	return httpapi.DenyBecause("a driver of images", fmt.Sprintf("namespace %q allows no driver that runs images", alloc.Namespace))
}

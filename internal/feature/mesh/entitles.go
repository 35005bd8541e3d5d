package mesh

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/feature/services"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
)

// Entitles reports whether an allocation is live on the node, with a mesh service
// of that name. A variable that only its node can fill in stands for any text.
func Entitles(r store.Reader, a *model.Allocation, nodeID, name string) bool {
	if a == nil || a.NodeID != nodeID || a.Finished() {
		return false
	}
	job := store.JobOf(r, a)
	if job == nil || job.Group(a.TaskGroup) == nil {
		return false
	}
	group := job.Group(a.TaskGroup)
	known := services.KnownVariables(job, group, "${NOMAD_ALLOC_INDEX}", strconv.Itoa(a.Index()),
		"${NOMAD_ALLOC_ID}", a.ID, "${NOMAD_SHORT_ALLOC_ID}", model.ShortID(a.ID))
	matches := func(written string) bool {
		parts := services.Variable.Split(known.Replace(written), -1)
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(part)
		}
		matches, _ := regexp.MatchString("^"+strings.Join(parts, ".*")+"$", name)
		return matches
	}
	return slices.ContainsFunc(group.Services, func(s *model.Service) bool {
		isLinked := slices.ContainsFunc(s.Linked(), func(l *model.ConsulLinkedService) bool { return matches(l.Name) })
		return mesh.Joins(s) && (isLinked || matches(s.Name))
	})
}

package mesh

import "caravan/internal/model"

// Admits reports whether one member of the cluster network may connect to another.
// Intentions only add to what neighbours may do, and the cluster's default plays no part.
func (p Policy) Admits(source, destination *model.ClusterMember) bool {
	if source.Neighbours(destination) {
		return true
	}
	if len(p.intentions) == 0 {
		return false
	}
	highest, allowed := 0, false
	for _, from := range namesOf(source) {
		for _, to := range namesOf(destination) {
			check := p.Check(from, to)
			if check.Intention == nil {
				continue
			}
			if rank := Precedence(check.Intention.Source, check.Intention.Destination); rank > highest || rank == highest && !check.Allowed {
				highest, allowed = rank, check.Allowed
			}
		}
	}
	return allowed
}

func namesOf(m *model.ClusterMember) []model.MeshName {
	names := []model.MeshName{{Namespace: m.Namespace, Name: m.Group}}
	for _, service := range m.Services {
		names = append(names, model.MeshName{Namespace: m.Namespace, Name: service})
	}
	return names
}

package mesh

import (
	"encoding/pem"
	"slices"

	"caravan/internal/feature/services"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
)

// MeshStatus describes the mesh, as far as it lies in the jobs that sees admits.
func MeshStatus(r store.Reader, aclEnabled bool, sees func(namespace, jobID string) bool) *model.MeshStatus {
	status := &model.MeshStatus{
		DefaultAllow: !aclEnabled, Authorities: []model.MeshAuthorityStatus{},
		Services: []model.MeshServiceStatus{}, Upstreams: []model.MeshUpstreamStatus{},
	}
	for a := range MeshAuthorities.All(r) {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate})
		status.Authorities = append(status.Authorities, model.MeshAuthorityStatus{
			ID: a.ID, Active: a.Retired.IsZero(), Created: a.Created, Certificate: string(text),
		})
	}
	slices.SortFunc(status.Authorities, func(a, b model.MeshAuthorityStatus) int { return b.Created.Compare(a.Created) })

	healthy := map[model.MeshName]int{}
	gateways := map[model.MeshName]bool{} // by the service behind them: whether one is healthy
	for s := range store.Services.All(r) {
		for behind := range s.Terminates {
			name := model.MeshName{Namespace: s.Namespace, Name: behind}
			gateways[name] = gateways[name] || s.Usable()
		}
	}
	for s := range store.Services.All(r) { // in the order of their names
		name := model.MeshName{Namespace: s.Namespace, Name: s.ServiceName}
		isOutside := s.MeshAddress == "" && len(s.Terminates) == 0
		isOpen, hasGateway := gateways[name]
		if isOutside && !hasGateway {
			continue
		}
		if s.Usable() && (isOpen || !isOutside) {
			healthy[name]++
		}
		if !sees(s.Namespace, s.JobID) {
			continue
		}
		if len(status.Services) == 0 || status.Services[len(status.Services)-1].MeshName != name {
			status.Services = append(status.Services, model.MeshServiceStatus{MeshName: name})
		}
		last := &status.Services[len(status.Services)-1]
		last.Instances, last.Healthy = last.Instances+1, healthy[name]
	}

	policy := mesh.NewPolicy(Intentions.List(r), !aclEnabled)
	for job := range store.Jobs.All(r) {
		if job.Stop || job.ParentID != "" || !sees(job.Namespace, job.ID) {
			continue
		}
		for _, group := range job.TaskGroups {
			for _, s := range group.Services {
				source := model.MeshName{Namespace: job.Namespace, Name: services.KnownVariables(job, group).Replace(s.Name)}
				for _, u := range mesh.Upstreams(s, job.Namespace) {
					u.Destination.Name = services.KnownVariables(job, group).Replace(u.Destination.Name)
					status.Upstreams = append(status.Upstreams,
						model.MeshUpstreamStatus{IntentionCheck: policy.Check(source, u.Destination), JobID: job.ID, Healthy: healthy[u.Destination]})
				}
			}
		}
	}
	return status
}

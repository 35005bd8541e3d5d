package model

import "slices"

// DefaultCluster is the Consul or Vault of a job that names none.
const DefaultCluster = "default"

func firstNamed(clusters ...string) string {
	for _, name := range clusters {
		if name != "" && name != DefaultCluster {
			return name
		}
	}
	return DefaultCluster
}

// ConsulCluster names the Consul of a task, a service or the group itself. Either may be nil, and the innermost name wins.
func (g *TaskGroup) ConsulCluster(t *Task, s *Service) string {
	var ofTask, ofService string
	if t != nil {
		ofTask = Val(t.Consul).Cluster
	}
	if s != nil {
		ofService = s.Cluster
	}
	return firstNamed(ofService, ofTask, Val(g.Consul).Cluster)
}

// VaultCluster names the task's Vault.
func (t *Task) VaultCluster() string { return firstNamed(Val(t.Vault).Cluster) }

// Clusters lists the Consul and the Vault clusters that the group may reach.
func (g *TaskGroup) Clusters() (consuls, vaults []string) {
	add := func(list *[]string, name string) {
		if !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
	addServices := func(t *Task, services []*Service) {
		for _, s := range services {
			if s.Provider == ProviderConsul {
				add(&consuls, g.ConsulCluster(t, s))
			}
		}
	}
	addServices(nil, g.Services)
	for _, t := range g.Tasks {
		addServices(t, t.Services)
		if len(t.Templates) > 0 || t.Consul != nil || g.Consul != nil {
			add(&consuls, g.ConsulCluster(t, nil))
		}
		if t.Vault != nil {
			add(&vaults, t.VaultCluster())
		}
	}
	return consuls, vaults
}

// UseClusters gives a namespace's default clusters to whatever in the job names none. The job has had its defaults.
func (j *Job) UseClusters(consul, vault string) {
	for _, g := range j.TaskGroups {
		if used, _ := g.Clusters(); firstNamed(consul) != DefaultCluster && slices.Contains(used, DefaultCluster) {
			block := Val(g.Consul)
			block.Cluster, g.Consul = consul, &block
		}
		for _, t := range g.Tasks {
			if t.Vault != nil {
				t.Vault.Cluster = firstNamed(t.Vault.Cluster, vault)
			}
		}
	}
}

package namespaces

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func check(namespace *model.Namespace) error {
	problems := feature.CheckScope(namespace.Name, "-", namespace.Description)
	for _, choice := range []*model.NamespaceChoice{namespace.VaultConfiguration, namespace.ConsulConfiguration} {
		if choice != nil && len(choice.Allowed) > 0 && len(choice.Denied) > 0 {
			problems = append(problems, errors.New("a vault or consul block takes allowed or denied, and not both"))
		}
	}
	if len(problems) > 0 {
		return fault.Failed("Invalid namespace %q: %v", namespace.Name, httpapi.JoinProblems(problems))
	}
	return nil
}

func save(tx *store.Txn, namespace *model.Namespace) error {
	if namespace.Quota != "" && store.Quotas.Get(tx, namespace.Quota) == nil {
		return fault.Invalid("namespace %q using non-existent quota %q: make it first, with \"caravan quota apply\"", namespace.Name, namespace.Quota)
	}
	if choosesCluster(namespace.VaultConfiguration) || choosesCluster(namespace.ConsulConfiguration) {
		if err := store.Require(tx, 2, "a choice among Vault or Consul clusters"); err != nil {
			return err
		}
	}
	store.Namespaces.Put(tx, namespace)
	return nil
}

func choosesCluster(choice *model.NamespaceChoice) bool {
	return choice != nil && (choice.Default != "" && choice.Default != "default" || len(choice.Allowed)+len(choice.Denied) > 0)
}

// remove deletes a namespace with its dead jobs, unless a capability has something left in it.
func remove(tx *store.Txn, agent *config.Agent, all feature.Set, name string) error {
	if name == "default" {
		return fault.Invalid("can not delete default namespace")
	}
	deleted := store.Namespaces.Delete(tx, name)
	if deleted == nil {
		return fault.NotFound("namespace not found")
	}
	problems := obstacles(name, agent.Region, remainsIn(tx, all, name))
	if len(problems) > 0 {
		return fault.New(http.StatusConflict, "%v", httpapi.JoinProblems(problems))
	}
	if store.Level(tx) >= 2 { // format 1 could delete a namespace, and cannot record that it did
		store.DeletedNamespaces.Put(tx, &model.DeletedNamespace{Name: name})
	}
	for _, job := range store.Jobs.List(tx, name) {
		schedule.Deregister(tx, agent.Server, name, job.ID, schedule.Removal{Purge: true})
	}
	return nil
}

func obstacles(name, region string, remains []feature.Remains) (problems []error) {
	for _, left := range remains {
		const text = "namespace %q has %s in regions: [%s]: %s (%s)"
		problems = append(problems, fmt.Errorf(text, name, left.What, region, some(left.Names), left.Cure))
	}
	return problems
}

func remainsIn(r store.Reader, all feature.Set, namespace string) (found []feature.Remains) {
	for _, f := range all {
		if f.Remains != nil {
			found = append(found, f.Remains(r, namespace)...)
		}
	}
	return slices.DeleteFunc(found, func(left feature.Remains) bool { return len(left.Names) == 0 })
}

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/feature/routes"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
	"caravan/internal/spec/jobcheck"
)

// admission is a submitted job with its defaults, and what is wrong with it.
type admission struct {
	jobRequest
	problems []error
	warnings []string
	// ofRoutes says that the problems are those of routes, which need not have Nomad's status of 500.
	ofRoutes bool
	// spansRegions says that it is a multiregion job as its author wrote it, and not one region's copy.
	spansRegions bool
}

func admit(c *httpapi.Call) (*admission, error) {
	a := &admission{}
	if err := c.Decode(&a.jobRequest); err != nil {
		return nil, err
	}
	job, limits := a.Job, &c.Config.Server
	switch {
	case job == nil:
		return nil, fault.Invalid("Job must be specified")
	case c.Param("id") != "" && job.ID != c.Param("id"):
		return nil, fault.Invalid("Job ID does not match name: the path has %q, and the job %q", c.Param("id"), job.ID)
	}
	job.Namespace = cmp.Or(c.Query.Get("namespace"), a.Namespace, job.Namespace, "default")
	namespace := store.Namespaces.Get(c.State, job.Namespace)
	ofRegions := a.localise(c)
	job.NodePool = cmp.Or(job.NodePool, model.Val(model.Val(namespace).NodePoolConfiguration).Default)
	job.Priority, job.ParentID = cmp.Or(job.Priority, limits.JobDefaultPriority), ""
	job.SetHostAccess(hostaccess.Verdict(c, job.Namespace))
	if !a.spansRegions && (job.Region == "" || job.Region == "global" || c.Query.Get("region") == c.Config.Region) {
		job.Region = c.Config.Region
	}
	job.SetDefaults()
	scope := model.Val(namespace)
	job.UseClusters(model.Val(scope.ConsulConfiguration).Default, model.Val(scope.VaultConfiguration).Default)
	a.problems, a.warnings = jobcheck.Check(job, builtin.Descriptors)
	a.warnings = slices.Concat(a.warnings, ofRegions, unofferedClaims(scope, job))
	if job.IsMultiregion() && !a.spansRegions {
		a.warnings = append(a.warnings, fmt.Sprintf("this copy of a multiregion job was read from a cluster, so it runs in region %q alone; "+
			"run the job's file to reach all", job.Region))
	}
	a.problems = append(a.problems, breaches(namespace, job)...)
	a.checkLimits(c.State, limits)
	a.warnings = append(a.warnings, services.SharedNameWarnings(c, job)...)
	a.warnings = append(a.warnings, hostaccess.DialWarnings(job)...)
	problems, warnings := routes.Admit(c, job)
	if len(a.problems) == 0 { // else they may be said twice
		a.problems, a.ofRoutes = problems, len(problems) > 0
	}
	a.warnings = append(a.warnings, warnings...)
	return a, nil
}

func (a *admission) checkLimits(r store.Reader, limits *config.Server) {
	job := a.Job
	if job.Priority > limits.JobMaxPriority {
		a.problems = append(a.problems,
			fmt.Errorf("job priority must be between [1, %d]: lower it, or raise server.job_max_priority", limits.JobMaxPriority))
	}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			if task.Resources.MemoryMaxMB != 0 && !schedule.Oversubscribes(r, job.NodePool) {
				a.warnings = append(a.warnings, fmt.Sprintf("Memory oversubscription is not enabled; Task %q memory_max value will be ignored. "+
					"Enable it with: caravan operator scheduler set-config -memory-oversubscription=true", group.Name+"."+task.Name))
			}
		}
	}
	if err := jobcheck.Counts(job, limits.JobMaxCount); err != nil {
		a.problems = append(a.problems, err)
	}
	if source := a.Submission; source != nil {
		size := len(source.Source) + len(source.Variables)
		for name, value := range source.VariableFlags {
			size += len(name) + len(value)
		}
		if size > int(limits.JobMaxSourceSize) {
			a.Submission = nil
			a.warnings = append(a.warnings,
				fmt.Sprintf("job source size of %d bytes exceeds job_max_source_size of %d and will be discarded", size, limits.JobMaxSourceSize))
		}
	}
}

// refusal returns why the job cannot be stored, if it cannot.
func (a *admission) refusal(c *httpapi.Call) error {
	if a.Job.ID == "" {
		return fault.Invalid("Job ID hasn't been provided")
	}
	if a.ofRoutes {
		return fault.Invalid("%w", httpapi.JoinProblems(a.problems))
	}
	return cmp.Or(httpapi.JoinProblems(a.problems), mayMount(c.Who, a.Job), hostaccess.MayReachHost(c, c.State, a.Job))
}

// breaches lists what a job uses that its namespace, which may be nil, does not allow.
func breaches(namespace *model.Namespace, job *model.Job) (problems []error) {
	if namespace == nil {
		return nil
	}
	refuses := func(name string, allowed, denied []string) bool {
		matches := func(pattern string) bool { return acl.Glob(pattern, name) }
		return len(allowed) > 0 && !slices.ContainsFunc(allowed, matches) || slices.ContainsFunc(denied, matches)
	}
	check := func(kind, name string, allowed, denied []string) {
		if refuses(name, allowed, denied) {
			problems = append(problems, fmt.Errorf("used %s %q is not allowed in namespace %q", kind, name, namespace.Name))
		}
	}
	if pools := namespace.NodePoolConfiguration; pools != nil && job.NodePool != cmp.Or(pools.Default, "default") {
		check("node pool", job.NodePool, pools.Allowed, pools.Denied)
	}
	checkClusters := func(kind string, names []string, choice *model.NamespaceChoice) {
		for _, name := range names {
			if choice != nil && name != cmp.Or(choice.Default, model.DefaultCluster) {
				check(kind, name, allowedBy(choice), choice.Denied)
			}
		}
	}
	limits := model.Val(namespace.Capabilities)
	for _, group := range job.TaskGroups {
		consuls, vaults := group.Clusters()
		checkClusters("Consul cluster", consuls, namespace.ConsulConfiguration)
		checkClusters("Vault cluster", vaults, namespace.VaultConfiguration)
		if len(group.Networks) > 0 {
			check("group network mode", group.NetworkMode(), limits.EnabledNetworkModes, limits.DisabledNetworkModes)
		}
		for _, task := range group.Tasks {
			check("task driver", task.Driver, limits.EnabledTaskDrivers, limits.DisabledTaskDrivers)
			if way := hostaccess.HostNetworkUse(group, task); way != "" &&
				refuses(model.NetworkModeHost, limits.EnabledNetworkModes, limits.DisabledNetworkModes) {
				problems = append(problems, fmt.Errorf(`network mode "host" is not allowed in namespace %q, and task %q could come onto it by %s; `+
					`give the group network { mode = "bridge" }, and the task no network_mode`, namespace.Name, task.Name, way))
			}
		}
	}
	return problems
}

// allowedBy tells an empty list, which allows the default alone, from none.
func allowedBy(choice *model.NamespaceChoice) []string {
	if choice.Allowed != nil && len(choice.Allowed)+len(choice.Denied) == 0 {
		return []string{cmp.Or(choice.Default, model.DefaultCluster)}
	}
	return choice.Allowed
}

// unofferedClaims warns of each name in an identity's extra_claims that its namespace has no claim for.
func unofferedClaims(namespace model.Namespace, job *model.Job) (warnings []string) {
	var identities []*model.WorkloadIdentity
	for _, group := range job.TaskGroups {
		services := slices.Clone(group.Services)
		for _, task := range group.Tasks {
			identities, services = append(append(identities, task.Identity), task.Identities...), append(services, task.Services...)
		}
		for _, service := range services {
			identities = append(identities, service.Identity)
		}
	}
	for _, identity := range identities {
		for _, name := range model.Val(identity).ExtraClaims {
			_, optional := namespace.OptionalExtraClaims[name]
			_, required := namespace.RequiredExtraClaims[name]
			if !optional && !required {
				warnings = append(warnings, fmt.Sprintf("the extra claim %.64q has no effect: namespace %q lacks it in optional_extra_claims",
					name, job.Namespace))
			}
		}
	}
	return slices.Compact(warnings)
}

// mayMount refuses a job with a volume, or a storage plugin, that the caller has no right to.
func mayMount(who *acl.Principal, job *model.Job) error {
	for _, group := range job.TaskGroups {
		if len(group.CSIPlugins()) > 0 && !who.Namespace(job.Namespace, acl.CSIRegisterPlugin) {
			return httpapi.Needs("csi-register-plugin in namespace %q, for a task with csi_plugin", job.Namespace)
		}
		for _, volume := range group.Volumes {
			allowed := who.HostVolume(volume.Source, acl.MountReadWrite) || volume.ReadOnly && who.HostVolume(volume.Source, acl.MountReadOnly)
			isCSI := volume.Type == model.VolumeTypeCSI
			switch {
			case isCSI && (!who.Namespace(job.Namespace, acl.CSIMountVolume) || !who.Plugin(acl.Read)):
				return httpapi.Needs("csi-mount-volume in namespace %q and plugin:read, for CSI volume %q", job.Namespace, volume.Source)
			case volume.Create && !who.Namespace(job.Namespace, acl.HostVolumeCreate):
				return httpapi.Needs("%s in namespace %q, for the volume %q", acl.HostVolumeCreate, job.Namespace, volume.Source)
			case !isCSI && !volume.Create && !allowed:
				return httpapi.Needs("a rule to mount host volume %q", volume.Source)
			}
		}
	}
	return nil
}

func (a *admission) warningText() string {
	if len(a.warnings) == 0 {
		return ""
	}
	return httpapi.Counted(len(a.warnings), "warning") + ":\n\n* " + strings.Join(a.warnings, "\n* ")
}

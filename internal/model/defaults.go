package model

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// SetDefaults fills in all that the job leaves unsaid, and moves inherited
// settings down to where they apply. Calling it again changes nothing.
//
// A server that has its own default region, priority or node pool sets those first.
func (j *Job) SetDefaults() {
	dropNulls(reflect.ValueOf(j))
	orDefault(&j.Name, j.ID)
	orDefault(&j.Region, "global")
	orDefault(&j.Namespace, "default")
	orDefault(&j.NodePool, "default")
	orDefault(&j.Type, JobTypeService)
	orDefault(&j.Priority, 50)
	if len(j.Datacenters) == 0 {
		j.Datacenters = []string{"*"}
	}
	if p := j.Periodic; p != nil {
		orPointer(&p.Enabled, true)
		orDefault(&p.SpecType, "cron")
		orDefault(&p.TimeZone, "UTC")
	}
	if j.ParameterizedJob != nil {
		orDefault(&j.ParameterizedJob.Payload, PayloadOptional)
	}
	setPlacementDefaults(j.Constraints, j.Affinities, j.Spreads)

	update := j.inheritedUpdate()
	for _, g := range j.TaskGroups {
		g.setDefaults(j, update)
	}
	if !j.Update.isSummary() {
		j.Update = update.summary()
	}
	j.Reschedule, j.Migrate = nil, nil
}

func (g *TaskGroup) setDefaults(j *Job, update *UpdateStrategy) {
	if g.Count == nil && g.Scaling != nil && g.Scaling.Min != nil {
		g.Count = Ptr(int(*g.Scaling.Min))
	}
	orPointer(&g.Count, 1)
	if s := g.Scaling; s != nil {
		orDefault(&s.Type, "horizontal")
		orPointer(&s.Min, int64(*g.Count))
		s.setDefaults(j, g)
	}
	orPointer(&g.EphemeralDisk, EphemeralDisk{})
	orDefault(&g.EphemeralDisk.SizeMB, 300)
	for name, v := range g.Volumes {
		orDefault(&v.Name, name)
		v.qualifyOwn(j.Namespace)
	}
	if g.Consul != nil {
		orDefault(&g.Consul.Namespace, j.ConsulNamespace)
		orDefault(&g.Consul.Cluster, "default")
	}
	setPlacementDefaults(g.Constraints, g.Affinities, g.Spreads)
	g.setStrategyDefaults(j, update)

	// A job exported from Nomad carries the Envoy tasks that its server added.
	g.Tasks = slices.DeleteFunc(g.Tasks, func(t *Task) bool {
		return strings.HasPrefix(t.Kind, "connect-") && !strings.HasPrefix(t.Kind, "connect-native")
	})
	for _, t := range g.Tasks {
		t.setDefaults(j, g)
	}
	for _, s := range g.Services {
		s.setDefaults(j, g, nil)
		s.setMeshDefaults(g)
	}
	setNetworkDefaults(g.Networks)
}

func (t *Task) setDefaults(j *Job, g *TaskGroup) {
	orPointer(&t.Resources, Resources{})
	t.Resources.setDefaults()
	if Val(t.KillTimeout) == 0 { // as in Nomad, zero does not mean at once
		t.KillTimeout = new(5 * time.Second)
	}
	orPointer(&t.LogConfig, LogConfig{})
	orDefault(&t.LogConfig.MaxFiles, 10)
	orDefault(&t.LogConfig.MaxFileSizeMB, 10)
	if l := t.LogConfig; l.Enabled != nil {
		l.Disabled, l.Enabled = l.Disabled || !*l.Enabled, nil
	}
	if t.Lifecycle != nil && *t.Lifecycle == (TaskLifecycle{}) {
		t.Lifecycle = nil
	}
	t.RestartPolicy = inherit(t.RestartPolicy, g.RestartPolicy)
	setPlacementDefaults(t.Constraints, t.Affinities, nil)
	t.setIdentityDefaults()
	for _, a := range t.Artifacts {
		a.setDefaults()
	}
	for _, template := range t.Templates {
		template.SetDefaults()
	}
	for _, s := range t.Services {
		s.setDefaults(j, g, t)
	}
	for _, m := range t.VolumeMounts {
		orDefault(&m.PropagationMode, "private")
	}
	for _, s := range t.ScalingPolicies {
		orPointer(&s.Min, 0)
		orPointer(&s.Max, -1)
		s.setDefaults(j, g)
		s.Target["Task"] = t.Name
	}
	if t.Vault != nil {
		t.Vault.SetDefaults()
	}
	if t.Consul != nil {
		orDefault(&t.Consul.Cluster, "default")
	}
	if c := t.CSIPluginConfig; c != nil {
		orDefault(&c.MountDir, "/csi")
		orDefault(&c.StagePublishBaseDir, "/local/csi")
		orDefault(&c.HealthTimeout, 30*time.Second)
	}
}

func (t *Task) setIdentityDefaults() {
	t.Identities = slices.DeleteFunc(t.Identities, func(id *WorkloadIdentity) bool {
		isDefault := id.Name == "" || id.Name == DefaultIdentityName
		if isDefault {
			t.Identity = id
		}
		return isDefault
	})
	orPointer(&t.Identity, WorkloadIdentity{})
	orDefault(&t.Identity.Name, DefaultIdentityName)
	if len(t.Identity.Audience) == 0 {
		t.Identity.Audience = []string{"nomadproject.io"}
	}
}

func (r *Resources) setDefaults() {
	if r.Cores == 0 {
		orDefault(&r.CPU, 100)
	}
	orDefault(&r.MemoryMB, 300)
	setNetworkDefaults(r.Networks)
	for _, d := range r.Devices {
		orPointer(&d.Count, 1)
		setPlacementDefaults(d.Constraints, d.Affinities, nil)
	}
	if r.NUMA != nil {
		orDefault(&r.NUMA.Affinity, "none")
	}
}

func (a *TaskArtifact) setDefaults() {
	orDefault(&a.GetterMode, "any")
	if a.GetterMode == "file" {
		address, _, _ := strings.Cut(a.GetterSource, "?")
		orDefault(&a.RelativeDest, "local/"+address[strings.LastIndex(address, "/")+1:])
	}
	orDefault(&a.RelativeDest, "local/")
}

// SetDefaults fills in what the template block leaves unsaid.
func (t *Template) SetDefaults() {
	orDefault(&t.ChangeMode, ChangeModeRestart)
	if t.ChangeMode == ChangeModeSignal {
		orDefault(&t.ChangeSignal, "SIGHUP")
	}
	t.ChangeSignal = strings.ToUpper(t.ChangeSignal)
	orPointer(&t.Splay, 5*time.Second)
	orDefault(&t.Perms, "0644")
	orDefault(&t.LeftDelim, "{{")
	orDefault(&t.RightDelim, "}}")
	if t.ChangeScript != nil {
		orPointer(&t.ChangeScript.Timeout, 5*time.Second)
	}
}

// SetDefaults fills in what the vault block leaves unsaid.
func (v *Vault) SetDefaults() {
	orPointer(&v.Env, true)
	orDefault(&v.Cluster, "default")
	orDefault(&v.ChangeMode, ChangeModeRestart)
	orDefault(&v.ChangeSignal, "SIGHUP")
}

func (s *ScalingPolicy) setDefaults(j *Job, g *TaskGroup) {
	orPointer(&s.Enabled, true)
	s.Target = map[string]string{"Namespace": j.Namespace, "Job": j.ID, "Group": g.Name}
}

func setNetworkDefaults(networks []*NetworkResource) {
	for _, n := range networks {
		for _, ports := range [][]Port{n.ReservedPorts, n.DynamicPorts} {
			for i := range ports {
				orDefault(&ports[i].HostNetwork, "default")
			}
		}
	}
}

func setPlacementDefaults(constraints []*Constraint, affinities []*Affinity, spreads []*Spread) {
	for _, c := range constraints {
		orDefault(&c.Operand, "=")
	}
	for _, a := range affinities {
		orDefault(&a.Operand, "=")
		orPointer(&a.Weight, 50)
	}
	for _, s := range spreads {
		orPointer(&s.Weight, 50)
	}
}

func orDefault[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func orPointer[T any](field **T, value T) {
	if *field == nil {
		fresh := value
		*field = &fresh
	}
}

// inherit returns a block in which each unset field of own comes from the first parent that sets it.
// It returns nil if all are nil.
func inherit[T any](own *T, parents ...*T) *T {
	for _, parent := range parents {
		if parent == nil {
			continue
		}
		if own == nil {
			own = new(T)
		}
		to, from := blockOf(own), blockOf(parent)
		for i := range to.NumField() {
			if field := to.Field(i); field.IsZero() {
				field.Set(from.Field(i))
				unshare(field)
			}
		}
	}
	return own
}

package model

import (
	"reflect"
	"slices"
	"strconv"
)

// FormatAttribute is the node attribute that gives the format of its release. The first release has none.
const FormatAttribute = "caravan.format"

// Format returns the format of the release that the node runs.
func (n *Node) Format() int {
	format, _ := strconv.Atoi(n.Attributes[FormatAttribute])
	return max(1, format)
}

// NodeNeed is the newest thing that a group asks of its node. The zero value asks nothing.
type NodeNeed struct {
	Format int
	What   string
}

// newBehaviours lists the settings that older nodes accept and do not obey.
// A new key of the job file needs no entry: its format tag is enough. Package place adds what depends on a driver's schema.
var newBehaviours = []struct {
	NodeNeed
	usedBy func(*Job, *TaskGroup) bool
}{
	{NodeNeed{2, "a gateway's max_connections"}, limitsConnections},
	{NodeNeed{2, "keeping a deleted namespace's volumes and images from the new one of its name"}, inRemadeNamespace},
	{NodeNeed{2, "the cluster network"}, onClusterNetwork},
	{NodeNeed{2, "a port on loopback alone"}, hasLoopbackPort},
	{NodeNeed{2, "a container check"}, hasContainerCheck},
	{NodeNeed{2, "the hook predeploy"}, hasHook(HookPredeploy)},
	{NodeNeed{2, "the hook prestop"}, hasHook(HookPrestop)},
	{NodeNeed{2, "a gateway's TLS, or its routing of HTTP"}, hasGuardedGateway},
	{NodeNeed{2, "cpus"}, hasConfigKey("cpus")},
	{NodeNeed{2, "image_volumes"}, hasConfigKey("image_volumes")},
	{NodeNeed{2, "csi_plugin"}, runsCSIPlugin},
	{NodeNeed{2, "numa"}, usesNUMA},
	{NodeNeed{2, "a terminating gateway, or an upstream on a Unix socket"}, leavesMeshOrTCP},
	{NodeNeed{2, "artifacts from S3 or GCS"}, fetchesFromBucket},
}

func hasConfigKey(key string) func(*Job, *TaskGroup) bool {
	return func(_ *Job, g *TaskGroup) bool {
		return slices.ContainsFunc(g.Tasks, func(t *Task) bool { return t.Config[key] != nil })
	}
}

// hasHook looks at the group as the job has it, since the one that is placed may lack some of its tasks.
func hasHook(hook string) func(*Job, *TaskGroup) bool {
	return func(j *Job, g *TaskGroup) bool { return j.Group(g.Name).HasHook(hook) }
}

func inRemadeNamespace(j *Job, _ *TaskGroup) bool { return j.NamespaceGeneration != 0 }

// NeedOfNode says what keeps a group off the nodes of older releases, which would pass over it in silence.
func (j *Job) NeedOfNode(g *TaskGroup) (need NodeNeed) {
	for _, behaviour := range newBehaviours {
		if behaviour.Format > need.Format && behaviour.usedBy(j, g) {
			need = behaviour.NodeNeed
		}
	}
	if newKeyHolders[reflect.TypeFor[Job]()] {
		own := *j
		own.TaskGroups = []*TaskGroup{g}
		need.raiseFor(reflect.ValueOf(own))
	}
	return need
}

// newKeyHolders are the types within a job that hold, at any depth, a key with a format tag.
var newKeyHolders = holdersOfNewKeys(reflect.TypeFor[Job]())

func holdersOfNewKeys(root reflect.Type) map[reflect.Type]bool {
	holds := map[reflect.Type]bool{}
	var look func(t reflect.Type) bool
	look = func(t reflect.Type) bool {
		if found, seen := holds[t]; seen {
			return found
		}
		holds[t] = false
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			holds[t] = look(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				within := f.IsExported() && look(f.Type)
				holds[t] = holds[t] || within || formatOfKey(f) > 1
			}
		}
		return holds[t]
	}
	look(root)
	return holds
}

// formatOfKey returns the format that brought a key of the job file, or zero.
func formatOfKey(f reflect.StructField) int {
	if f.Tag.Get("hcl") == "" {
		return 0
	}
	format, _ := strconv.Atoi(f.Tag.Get("format"))
	return format
}

func (need *NodeNeed) raiseFor(v reflect.Value) {
	if !newKeyHolders[v.Type()] || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		need.raiseFor(v.Elem())
	case reflect.Struct:
		for _, f := range shapeOf(v.Type()) {
			value := v.Field(f.index)
			if f.format > need.Format && !value.IsZero() {
				*need = NodeNeed{f.format, "the key " + v.Type().Field(f.index).Tag.Get("hcl")}
			}
			if f.shared {
				need.raiseFor(value)
			}
		}
	default:
		for _, item := range v.Seq2() {
			need.raiseFor(item)
		}
	}
}

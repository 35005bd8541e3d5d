package manual

import (
	"reflect"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// The keys that jobspec reads although the model has no field for them.
type (
	jobExtras struct {
		Tasks []*model.Task `hcl:"task"`
		Vault *model.Vault  `hcl:"vault"`
	}
	groupExtras struct {
		Vault *model.Vault `hcl:"vault"`
	}
	operatorKeys struct {
		DistinctHosts    *bool  `hcl:"distinct_hosts"`
		DistinctProperty string `hcl:"distinct_property"`
		IsSet            *bool  `hcl:"is_set"`
		IsNotSet         *bool  `hcl:"is_not_set"`
		Regexp           string `hcl:"regexp"`
		Semver           string `hcl:"semver"`
		SetContains      string `hcl:"set_contains"`
		SetContainsAll   string `hcl:"set_contains_all"`
		SetContainsAny   string `hcl:"set_contains_any"`
		Version          string `hcl:"version"`
	}
)

// Job describes the keys of a job block.
func Job() Reference {
	d := newDescriber("job.txt")
	d.variant = "in batch jobs"
	d.extras = map[reflect.Type]reflect.Type{
		reflect.TypeFor[model.Job]():        reflect.TypeFor[jobExtras](),
		reflect.TypeFor[model.TaskGroup]():  reflect.TypeFor[groupExtras](),
		reflect.TypeFor[model.Constraint](): reflect.TypeFor[operatorKeys](),
		reflect.TypeFor[model.Affinity]():   reflect.TypeFor[operatorKeys](),
	}
	root := &Key{Name: "job", Type: typeBlock, Labelled: true, Sentence: "A job says what to run. A file holds one."}
	d.describe(block{root, []reflect.Value{defaultJob(""), defaultJob(model.JobTypeBatch)}})
	return withJobRules(d.finish(root))
}

// withJobRules corrects what the tags cannot say, since the reader, the checks or the scheduler decide it.
func withJobRules(job Reference) Reference {
	for key := range job.All() {
		switch key.Path {
		case "id", "namespace":
			key.OnChange = "left alone: the file then names another job"
		case "type", "region":
			key.OnChange = "left alone: the change is refused"
		case "datacenters", "node_pool":
			key.OnChange = "replaced if their node is no longer among them"
		case "group.task.logs.enabled":
			key.OnChange = "replaced"
		case "group.network":
			key.Repeats = false
		case "group.task.scaling":
			key.Labelled = true
		}
	}
	return job
}

// defaultJob returns what SetDefaults makes of a job that has every block, and says nothing in any.
func defaultJob(jobType string) reflect.Value {
	job := &model.Job{ID: "JOB", Type: jobType}
	value := reflect.ValueOf(job).Elem()
	addEmptyBlocks(value)
	job.SetDefaults()
	job.Type = model.JobTypeService // or the variant would show as a default
	return value
}

func addEmptyBlocks(v reflect.Value) {
	for field, value := range v.Fields() {
		inner, _ := blockType(field.Type)
		if inner == nil || field.Tag.Get("hcl") == "" || value.Kind() == reflect.Map {
			continue
		}
		if value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			value = value.Index(0)
		}
		if value.Kind() == reflect.Pointer {
			value.Set(reflect.New(inner))
			value = value.Elem()
		}
		if label := labelField(inner); label >= 0 {
			value.Field(label).SetString(strings.ToUpper(field.Tag.Get("hcl")))
		}
		addEmptyBlocks(value)
	}
}

// Drivers describes the config block of a task, with one block for each driver.
func Drivers(drivers driverspec.Set) Reference {
	d := newDescriber("drivers.txt")
	root := &Key{Name: "drivers", Type: typeBlock, Sentence: "Each driver has its own keys for a task's `config` block."}
	for _, name := range drivers.Names() {
		key := d.newKey(root, name, "")
		key.Type = typeBlock
		d.visit(block{key, []reflect.Value{reflect.Zero(drivers.Named(name).Schema())}})
	}
	return d.finish(root)
}

// Agent describes the keys of the agent's configuration.
func Agent() Reference {
	d := newDescriber("agent.txt")
	d.variant = "with `-dev`"
	root := &Key{Name: "agent", Type: typeBlock, Sentence: "These keys stand at the top level of a configuration file."}
	usual, dev := reflect.ValueOf(config.Default()).Elem(), reflect.ValueOf(config.DefaultDev()).Elem()
	d.describe(block{root, []reflect.Value{usual, dev}})
	return d.finish(root)
}

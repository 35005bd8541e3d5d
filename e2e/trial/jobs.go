package trial

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"
)

type object = map[string]any

// A task finds its role in the variable ROLE, and its node's name in NODE.
const (
	// RoleService runs until it is stopped.
	RoleService = "service"
	// RoleBatch ends by itself within moments.
	RoleBatch = "batch"
	// RoleWriter is a service that must be the only one of its slot on its node.
	RoleWriter = "writer"
	// RoleSticky is a writer that reads WordFile when it starts, and writes a new word there then and when it stops.
	RoleSticky = "sticky"

	// WordFile is below an allocation's folder.
	WordFile = "alloc/data/word"
)

// steadyJob is never changed, so only a fault can stop its tasks.
const steadyJob = "steady"

// services are the jobs that are updated, and their counts.
var services = map[string]int{"web": 3, "db": 2, "cache": 1, "store": 1}

// job returns a version of one of the workload's jobs. Any other ID is a batch job's.
func (r *Trial) job(id string, version int) object {
	const healthyAfter = 200 * time.Millisecond
	role, job := RoleService, object{"ID": id}
	group := object{
		"Name": "g", "Count": services[id],
		"RestartPolicy": object{"Attempts": 1000, "Interval": time.Hour, "Delay": 500 * time.Millisecond, "Mode": "delay"},
	}
	if services[id] > 0 {
		group["Update"] = object{"MaxParallel": 2, "MinHealthyTime": healthyAfter, "HealthyDeadline": time.Hour, "ProgressDeadline": 2 * time.Hour}
		group["Migrate"] = object{"MinHealthyTime": healthyAfter}
	}
	switch id {
	case steadyJob:
		job["Type"], group["Count"] = "system", 1
	case "web":
		group["Networks"] = []object{{"Mode": r.Network, "DynamicPorts": []object{{"Label": "http"}}}}
		service := object{"Name": "web", "PortLabel": "http"}
		if r.Network == "bridge" {
			service["Connect"] = object{"SidecarService": object{}} // so that nodes have a relay
		}
		group["Services"] = []object{service}
	case "db", "cache":
		role, group["EphemeralDisk"] = RoleSticky, object{"Sticky": true, "Migrate": id == "db", "SizeMB": 10}
		group["Update"] = object{"MaxParallel": 0} // so that one update overtakes another
	case "store":
		role = RoleWriter
		group["Volumes"] = object{"v": object{"Type": "host", "Source": "store", "AccessMode": singleWriter, "AttachmentMode": "file-system"}}
	default:
		role, job["Type"], group["Count"] = RoleBatch, "batch", batchCount
		group["Disconnect"] = object{"LostAfter": 100 * time.Hour, "Replace": false}
	}
	if id == "tick" {
		job["Periodic"], group["Count"] = object{"Enabled": true, "SpecType": "cron", "Spec": "*/20 * * * * * *", "ProhibitOverlap": true}, 1
	}
	if group["EphemeralDisk"] == nil {
		group["EphemeralDisk"] = object{"SizeMB": 10}
	}
	group["Tasks"] = []object{{
		"Name": "t", "Driver": "raw_exec", "Config": object{"command": "/bin/sh", "args": []string{r.Script}},
		"Env":       object{"ROLE": role, "NODE": "${node.unique.name}", "VERSION": fmt.Sprint(version)},
		"Resources": object{"CPU": 10, "MemoryMB": 32}, "LogConfig": object{"MaxFiles": 1, "MaxFileSizeMB": 1}, "KillTimeout": 30 * time.Second,
	}}
	job["TaskGroups"] = []object{group}
	return object{"Job": job}
}

const (
	singleWriter = "single-node-single-writer"
	batchCount   = 3
)

func (r *Trial) submitFirstJobs() {
	volume := object{"Name": "store", "RequestedCapabilities": []object{{"AccessMode": singleWriter, "AttachmentMode": "file-system"}}}
	r.await("a volume", func() error { return r.put(r.Agents[0]+"/v1/volume/host/create", object{"Volume": volume}, nil) })
	ids := maps.Clone(services)
	ids[steadyJob], ids["tick"] = 0, 0
	for id := range ids {
		r.await("the job "+id, func() error { return r.put(r.Agents[0]+"/v1/jobs", r.job(id, 0), nil) })
	}
}

// work does what operators do, until ctx ends. Any of its requests may fail.
func (r *Trial) work(ctx context.Context, random *rand.Rand) {
	version, drained := 0, ""
	submit := func(id string) error {
		version++
		err := r.put(r.anyAgent(random)+"/v1/jobs", r.job(id, version), nil)
		r.Note("submitted %s, version %d: %v", id, version, err)
		return err
	}
	for sleep(ctx, Between(random, 0, r.WorkPace)) {
		switch choice := random.IntN(12); {
		case choice < 2:
			_ = submit([]string{"web", "store"}[choice])
		case choice < 5:
			id := []string{"db", "db", "cache"}[choice-2]
			for range 1 + random.IntN(3) {
				_ = submit(id)
				sleep(ctx, Between(random, 0, 500*time.Millisecond))
			}
		case choice < 9:
			id := fmt.Sprint("batch", version)
			if submit(id) == nil {
				r.batches = append(r.batches, id)
			}
		case choice < 11:
			drained = r.toggleDrain(random, drained)
		default:
			if r.refresh(r.anyAgent(random)) == nil {
				r.Note("collected: %v", r.put(r.anyAgent(random)+"/v1/system/gc", nil, nil))
			}
		}
	}
}

// toggleDrain drains a node, or lets the one that was drained take work again. It returns the one that is drained now.
func (r *Trial) toggleDrain(random *rand.Rand, drained string) string {
	if drained != "" {
		err := r.undrain(r.anyAgent(random), drained)
		r.Note("ended the drain of %s: %v", drained, err)
		if err != nil {
			return drained
		}
		return ""
	}
	drained = r.nodeIDs[random.IntN(len(r.nodeIDs))]
	spec := object{"Deadline": Between(random, time.Second, 20*time.Second), "IgnoreSystemJobs": true}
	r.Note("drained %s: %v", drained, r.put(r.anyAgent(random)+"/v1/node/"+drained+"/drain", object{"DrainSpec": spec}, nil))
	return drained
}

func (r *Trial) undrain(agent, nodeID string) error {
	return r.put(agent+"/v1/node/"+nodeID+"/drain", object{"MarkEligible": true}, nil)
}

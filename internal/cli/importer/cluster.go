package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func (r *run) scheduler() {
	const kind, path = "scheduler configuration", "operator/scheduler/configuration"
	from, err := read[api.SchedulerConfigurationResponse](r, r.From, "", path)
	if err != nil || from.SchedulerConfig == nil {
		r.report(kind, "", Unreadable, fmt.Sprint(err))
		return
	}
	wanted := from.SchedulerConfig
	o := object{kind: kind, write: func() error { return r.write("", path, wanted) }}
	if wanted.PauseEvalBroker || wanted.RejectJobRegistration {
		o.notes = []string{"Nomad is set to pause scheduling or reject jobs; that is not carried over"}
		wanted.PauseEvalBroker, wanted.RejectJobRegistration = false, false
	}
	to, err := existing[api.SchedulerConfigurationResponse](r, "", path)
	o.err = err
	if to != nil && to.SchedulerConfig != nil {
		factory := api.SchedulerConfiguration{
			SchedulerAlgorithm: api.SchedulerAlgorithmBinpack,
			PreemptionConfig:   api.PreemptionConfig{SystemSchedulerEnabled: true},
		}
		now := to.SchedulerConfig
		o.same = alike(wanted, now, "NodeLimitForFeasibilityChecks")
		o.exists = o.same || now.CreateIndex != now.ModifyIndex || !alike(factory, now, "NodeLimitForFeasibilityChecks")
	}
	r.compareAndCopy(o)
}

func (r *run) nodePools() {
	for _, pool := range list[*api.NodePool](r, "node pool", "", "node/pools") {
		if pool.Name == api.NodePoolAll || pool.Name == api.NodePoolDefault {
			continue
		}
		now, err := existing[api.NodePool](r, "", "node/pool/"+escape(pool.Name))
		pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, time.Duration(model.DefaultNodeIdentityTTL)) // an older Nomad has none
		same := alike(pool, now)
		// A pool that a node has made by naming it says nothing worth keeping.
		isBare := alike(&api.NodePool{Name: pool.Name}, now, "NodeIdentityTTL")
		r.compareAndCopy(object{
			kind: "node pool", name: pool.Name, exists: now != nil && (same || !isBare), same: same, err: err,
			write: func() error { return r.write("", "node/pools", pool) },
		})
	}
}

// quota copies one that a namespace has. Only Nomad's paid edition could list them all.
func (r *run) quota(name string) {
	path := "quota/" + escape(name)
	wanted, err := read[model.Quota](r, r.From, "", path)
	if err != nil {
		r.report("quota", name, Unreadable, err.Error())
		return
	}
	now, err := existing[model.Quota](r, "", path)
	for _, limit := range slices.Concat(wanted.Limits, model.Val(now).Limits) {
		if limit != nil {
			limit.Hash = nil // each system has its own
		}
	}
	r.compareAndCopy(object{
		kind: "quota", name: name, exists: now != nil, same: alike(wanted, now), err: err,
		write: func() error { return r.write("", "quota", wanted) },
	})
}

func (r *run) namespaces() {
	copied := map[string]bool{}
	for _, n := range list[*api.Namespace](r, "namespace", "", "namespaces") {
		now, err := existing[api.Namespace](r, "", "namespace/"+escape(n.Name))
		o := object{kind: "namespace", name: n.Name, err: err, write: func() error { return r.write("", "namespace", n) }}
		if n.Quota != "" && !copied[n.Quota] {
			copied[n.Quota] = true
			r.quota(n.Quota)
		}
		o.same = alike(n, now)
		o.exists = now != nil && (o.same || n.Name != api.DefaultNamespace || now.CreateIndex != now.ModifyIndex)
		r.compareAndCopy(o)
	}
}

func (r *run) variables() {
	for _, stub := range list[api.VariableMetadata](r, "variable", "*", "vars") {
		name, path := qualified(stub.Namespace, stub.Path), "var/"+escapePath(stub.Path)
		v, err := read[api.Variable](r, r.From, stub.Namespace, path)
		if err != nil {
			r.report("variable", name, Unreadable, err.Error())
			continue
		} else if len(v.Items) == 0 {
			r.report("variable", name, LeftOut, "it is only a lock")
			continue
		}
		now, err := existing[api.Variable](r, v.Namespace, path)
		o := object{kind: "variable", name: name, exists: now != nil, same: maps.Equal(v.Items, model.Val(now).Items), err: err}
		if v.Lock != nil {
			o.notes = []string{"it is locked in Nomad, and arrives unlocked"}
		}
		o.write = func() error {
			v.Lock = nil
			return r.write(v.Namespace, fmt.Sprintf("%s%s&cas=%d", path, keepIdentity, model.Val(now).ModifyIndex), v)
		}
		r.compareAndCopy(o)
	}
}

func (r *run) keys() {
	if r.Consul == nil {
		return
	}
	q := (&consul.QueryOptions{}).WithContext(r.ctx)
	pairs, meta, err := r.Consul.KV().List("", q)
	if err != nil {
		r.report("key", "(all)", Unreadable, err.Error())
	} else if meta.ResultsFilteredByACLs {
		r.report("key", "(some)", Unreadable, "Consul's token may not read every key")
	}
	for _, pair := range pairs {
		path := "kv/" + escapePath(pair.Key)
		found, err := existing[[]model.KVPair](r, "", path)
		o := object{kind: "key", name: pair.Key, err: err}
		var now model.KVPair
		o.exists = len(model.Val(found)) > 0
		if o.exists {
			now = (*found)[0]
		}
		o.same = bytes.Equal(now.Value, pair.Value) && now.Flags == pair.Flags
		if pair.Session != "" {
			o.notes = []string{"a session holds it in Consul, and it arrives unlocked"}
		}
		o.write = func() error {
			return r.write("", fmt.Sprintf("%s?flags=%d", path, pair.Flags), bytes.NewReader(pair.Value))
		}
		r.compareAndCopy(o)
	}
	intentions, _, _ := r.Consul.Connect().Intentions(q) // a Consul with no mesh has none
	for _, i := range intentions {
		r.report("intention", i.SourceName+" -> "+i.DestinationName, LeftOut, `make it again with "caravan intention create"`)
	}
}

// volumes only reports host volumes, since their data is on the nodes.
func (r *run) volumes() {
	host, _ := read[[]api.HostVolumeStub](r, r.From, "*", "volumes?type=host") // an older Nomad has none
	for _, v := range host {
		r.report("host volume", qualified(v.Namespace, v.Name), LeftOut,
			`once its node has moved, offer its folder again with "caravan volume register"`)
	}
	for _, stub := range list[api.CSIVolumeListStub](r, "CSI volume", "*", "volumes?type=csi") {
		r.csiVolume(stub.Namespace, stub.ID)
	}
}

// csiVolume registers a provider's volume. Its plugin need not run yet.
func (r *run) csiVolume(namespace, id string) {
	name, path := qualified(namespace, id), "volume/csi/"+escape(id)
	v, err := read[api.CSIVolume](r, r.From, namespace, path)
	if err != nil {
		r.report("CSI volume", name, Unreadable, err.Error())
		return
	}
	now, err := existing[api.CSIVolume](r, namespace, path)
	o := object{kind: "CSI volume", name: name, exists: now != nil, err: err}
	o.same = now != nil && now.PluginID == v.PluginID && now.ExternalID == cmp.Or(v.ExternalID, v.ID) &&
		reflect.DeepEqual(now.RequestedCapabilities, v.RequestedCapabilities)
	o.notes = []string{`Nomad shows no volume's secrets or mount_flags: if it has any, give them again with "caravan volume register"`}
	if len(v.ReadAllocs)+len(v.WriteAllocs) > 0 {
		o.notes = append(o.notes, "it is in use in Nomad: stop its job there before that starts here")
	}
	o.write = func() error {
		v.Secrets, v.Allocations = nil, nil
		if v.MountOptions != nil {
			v.MountOptions.MountFlags = []string{"[REDACTED]"} // which keeps those that are stored
		}
		return r.write(namespace, path+keepIdentity, api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{&v}})
	}
	r.compareAndCopy(o)
}

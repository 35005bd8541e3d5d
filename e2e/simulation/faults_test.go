//go:build linux

package simulation

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"caravan/e2e/trial"
)

// blow is one fault as the seed planned it.
type blow struct {
	victim *machine
	lasts  time.Duration
	random *rand.Rand
}

// fault returns once it is mended.
type fault struct {
	name string
	// on is "server" or "node", or empty for both.
	on string
	// reach is that of the fault when it strikes a node. wide is set if it strikes more than its victim.
	reach  trial.Reach
	wide   bool
	strike func(blow)
}

var faults = []fault{
	{name: "crash", strike: func(b blow) { b.interrupt(b.victim.die, b.victim) }},
	{name: "crash and quick restart", strike: func(b blow) {
		b.lasts = 0
		b.interrupt(b.victim.die, b.victim)
	}},
	{name: "power cut", reach: trial.Tasks, strike: func(b blow) { b.interrupt(b.victim.cutPower, b.victim) }},
	{name: "power cut of all, at a step of", reach: trial.Tasks, wide: true, strike: func(b blow) {
		all := b.victim.machines()
		b.interrupt(func() {
			for _, m := range all {
				m.cutPower()
			}
		}, all...)
	}},
	{name: "freeze", strike: func(b blow) {
		defer hold(b.victim)()
		b.during(func(by int) { b.victim.agent.frozen = by > 0 })
	}},
	{name: "cut off", strike: func(b blow) { b.cut(b.victim.machines(), true, true) }},
	{name: "cut what reaches", strike: func(b blow) { b.cut(b.victim.machines(), true, false) }},
	{name: "cut what leaves", strike: func(b blow) { b.cut(b.victim.machines(), false, true) }},
	{name: "cut from the servers", on: "server", strike: func(b blow) { b.cut(b.victim.servers, true, true) }},
	{name: "cut one server from", strike: func(b blow) {
		at := b.random.IntN(len(b.victim.servers))
		b.cut(b.victim.servers[at:at+1], b.random.IntN(2) == 0, true)
	}},
	{name: "slow disk", strike: func(b blow) {
		slowness := trial.Between(b.random, 50*time.Millisecond, 3*time.Second)
		b.during(func(by int) { b.victim.slowness += time.Duration(by) * slowness })
	}},
	{name: "stalled disk", strike: func(b blow) { b.during(func(by int) { b.victim.stalled += by }) }},
	{name: "full disk", strike: func(b blow) { b.during(func(by int) { b.victim.full += by }) }},
	{name: "failing syncs", strike: func(b blow) { b.during(func(by int) { b.victim.failing += by }) }},
	{name: "clock jump", on: "server", strike: func(b blow) {
		jump := trial.Between(b.random, -time.Hour, time.Hour)
		b.during(func(by int) { b.victim.skew += time.Duration(by) * jump })
	}},
	{name: "dead keeper", on: "node", strike: func(b blow) { b.during(func(by int) { b.victim.keeperDead += by }) }},
	{name: "busy resources", on: "node", strike: func(b blow) { b.during(func(by int) { b.victim.busy += by }) }},
}

// during calls change with 1, and when the fault is over with -1.
func (b blow) during(change func(by int)) {
	b.victim.alter(func() { change(1) })
	time.Sleep(b.lasts)
	b.victim.alter(func() { change(-1) })
}

func (b blow) cut(others []*machine, inward, outward bool) {
	b.during(func(by int) {
		for _, other := range others {
			if inward && other != b.victim {
				b.victim.cuts[route{other, b.victim}] += by
			}
			if outward && other != b.victim {
				b.victim.cuts[route{b.victim, other}] += by
			}
		}
	})
}

// hold keeps other faults from ending or freezing these machines' agents. They come in the world's order.
func hold(machines ...*machine) (release func()) {
	for _, m := range machines {
		m.life <- struct{}{}
	}
	return func() {
		for _, m := range machines {
			<-m.life
		}
	}
}

// interrupt calls kill at one of the victim's next steps, and starts the struck machines' agents again later.
func (b blow) interrupt(kill func(), struck ...*machine) {
	defer hold(struck...)()
	kinds := []stepKind{diskStep, diskStep, networkStep}
	if !b.victim.isServer {
		kinds = append(kinds, driverStep, driverStep)
	}
	agent := b.victim.agent
	b.victim.alter(func() { agent.fuse = fuse{kinds[b.random.IntN(len(kinds))], b.random.IntN(12), kill} })
	select {
	case <-agent.died:
	case <-time.After(5 * time.Second):
		b.victim.alter(kill)
	}
	each(struck, (*machine).bury)
	time.Sleep(b.lasts)
	each(struck, (*machine).start)
}

// duration is mostly brief, often longer than a heartbeat's time, and now and then longer than any other.
func duration(random *rand.Rand) time.Duration {
	switch choice := random.IntN(200); {
	case choice == 0:
		return 4 * time.Minute
	case choice < 20:
		return trial.Between(random, 15*time.Second, 45*time.Second)
	}
	return trial.Between(random, 0, 5*time.Second)
}

// pickServer prefers the leader.
func (w *world) pickServer(random *rand.Rand) *machine {
	other, leader := w.servers[random.IntN(len(w.servers))], random.IntN(2) == 0
	at := slices.IndexFunc(w.servers, func(m *machine) bool { return m.agent.server.Cluster.Raft().State() == raft.Leader })
	if at < 0 || !leader {
		return other
	}
	return w.servers[at]
}

// round strikes some faults that overlap, and returns how many. A third of the rounds keep to one server.
func (w *world) round(r *trial.Trial, random *rand.Rand, most int) int {
	var strikes []func()
	reach, only := trial.OneServer, w.pickServer(random)
	confined := random.IntN(3) == 0
	for count := min(most, 1+random.IntN(5)); len(strikes) < count; {
		f := faults[random.IntN(len(faults))]
		b := blow{only, duration(random), rand.New(rand.NewPCG(random.Uint64(), 0))}
		switch {
		case confined && (f.wide || f.on == "node"):
			continue
		case confined && random.IntN(3) == 0:
			b.lasts = trial.Between(random, 25*time.Second, 40*time.Second) // so that a node which stays with the server is marked down
		case confined:
		case f.on == "server" || f.on == "" && random.IntN(3) == 0:
			b.victim, reach = w.pickServer(random), max(reach, trial.Agents)
		default:
			b.victim, reach = w.nodes[random.IntN(len(w.nodes))], max(reach, trial.Agents, f.reach)
		}
		if f.wide {
			reach = trial.Tasks
		}
		delay := trial.Between(random, 0, 2*time.Second)
		strikes = append(strikes, func() {
			time.Sleep(delay)
			r.Note("FAULT %s %s, for %s", f.name, b.victim.name, b.lasts.Round(time.Millisecond))
			w.alter(func() { w.log = append(w.log, "FAULT "+f.name+" "+b.victim.name+"\n") })
			f.strike(b)
			r.Note("mended %s %s", f.name, b.victim.name)
		})
	}
	r.Round(reach, func() { each(strikes, func(strike func()) { strike() }) })
	return len(strikes)
}

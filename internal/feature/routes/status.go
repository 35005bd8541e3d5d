package routes

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"caravan/internal/feature/mesh"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	meshrules "caravan/internal/model/mesh"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// The kinds of problem.
const (
	kindRoute       = "route"
	kindCertificate = "certificate"
)

// inspector says how routes stand.
type inspector struct {
	r         store.Reader
	acls      bool
	fleet     fleet
	standings map[model.MeshName]map[string]*standing
	wishes    map[string]wish
}

func newInspector(r store.Reader, conf *config.Agent) *inspector {
	return &inspector{
		r: r, acls: conf.ACL.Enabled, fleet: fleetOf(r),
		standings: map[model.MeshName]map[string]*standing{}, wishes: map[string]wish{},
	}
}

func listRoutes(c *httpapi.Call) (any, error) {
	job := c.Query.Get("job")
	seen := httpapi.Where(Routes.All(c.State), func(r *route.Route) bool {
		return c.SeesJob(r.Namespace, r.JobID) && (job == "" || r.JobID == job)
	})
	key := func(r *route.Route) string { return r.Namespace + " " + r.Service + " " + r.ID }
	return httpapi.List(c, seen, key, newInspector(c.State, c.Config).status)
}

// unserved says why no ingress serves a route, if none does.
func (in *inspector) unserved(r *route.Route) (_ model.Problem, found bool) {
	p := model.Problem{Kind: kindRoute, Message: fmt.Sprintf("the route %s of the service %s is not served: ", r, r.Service)}
	switch waiting := Ingresses.First(in.r); {
	case r.Refusal != "":
		p.Message, p.Cure = p.Message+r.Refusal, "Route another name, or have the other routes purged or the namespace's route_hosts changed."
	case r.Unsupported != "":
		p.Message, p.Cure = p.Message+r.Unsupported, "docs/ingress.md lists what the ingress reads."
	case waiting == nil:
		p.Message, p.Cure = p.Message+"no node has an ingress", "Add ingress { enabled = true } to the configuration of a node."
	case len(in.fleet) == 0:
		p.Message, p.Cure = p.Message+"no ingress is admitted", "Run: caravan ingress admit "+model.ShortID(waiting.NodeID)
	case len(in.fleet.serving(r)) == 0:
		p.Message += "no ingress has its entry point (" + strings.Join(r.EntryPoints, ", ") + ")"
		p.Cure = "If it is meant to be public, list one in ingress.entry_points."
	default:
		return p, false
	}
	return p, true
}

func (in *inspector) status(r *route.Route) route.Status {
	name := r.ServiceName()
	if in.standings[name] == nil {
		in.standings[name] = newDeriver(in.r, in.fleet, name).standings(in.acls)
	}
	has := in.standings[name][r.ID]
	s := route.Status{Route: r, State: route.StateServed, Ready: len(has.ready), Instances: has.total}
	if r.Stopped {
		s.State = route.StateStopped
		return s
	}
	if problem, found := in.unserved(r); found {
		s.State, s.Problems = route.StateNotServed, []model.Problem{problem}
		return s
	}
	in.addInstances(&s, has)
	in.addCertificate(&s)
	in.addIngresses(&s)
	return s
}

func (in *inspector) addInstances(s *route.Status, has *standing) {
	name := s.ServiceName()
	_, sleeps, inMesh := autoOf(in.r, name)
	if inMesh || has.mesh {
		check := meshrules.NewPolicy(mesh.Intentions.List(in.r), !in.acls).Check(meshrules.Ingress(), name)
		if !check.Allowed {
			s.Problems = append(s.Problems, meshrules.Refusal(check))
		}
	}
	if s.Ready > 0 {
		return
	}
	wanted := 0
	for job, block := range services.Declaring(in.r, name) {
		if !job.Stop {
			wanted += model.Val(block.Group.Count)
		}
	}
	if sleeps && wanted == 0 {
		s.State = route.StateAsleep
		return
	}
	problem := model.Problem{Kind: kindRoute, Message: fmt.Sprintf("the route %s has no instance: ", s.Route)}
	switch {
	case has.obstacle != "":
		problem.Message, problem.Cure = problem.Message+has.obstacle, "Give the service a port of the group's network block."
	case has.total > 0:
		problem.Message, problem.Cure = problem.Message+"none passes its checks", "To see them, run: "+model.Command(s.Namespace, "service info", s.Service)
	default:
		problem.Message += "nothing runs the service " + s.Service
		if wanted == 0 {
			problem.Cure = "Raise the group's count, or give it a scaling block with min = 0 and auto, so that a request wakes it."
		}
	}
	s.State, s.Problems = route.StateNoInstance, append(s.Problems, problem)
}

func (in *inspector) addCertificate(s *route.Status) {
	w, known := in.wishes[s.Host]
	if !known {
		w = wishOf(in.r, in.fleet, s.Host)
		in.wishes[s.Host] = w
	}
	if w.source == "" || s.Certificate == route.CertificateNone {
		return
	}
	c := model.Val(Certificates.Get(in.r, hostKey(s.Host)))
	s.TLS = &route.CertificateStatus{Source: w.source, Expires: c.Until}
	if c.Trying == w.issuer {
		s.TLS.Failure = c.Failure
	}
	if s.TLS.Failure == "" && c.Chain != nil && time.Now().After(c.Until) {
		s.TLS.Failure = "it expired at " + c.Until.UTC().Format(time.RFC3339)
	}
	if s.TLS.Failure == "" {
		return
	}
	problem := model.Problem{Kind: kindCertificate, Message: fmt.Sprintf("no certificate for %s could be had: %s", s.Host, s.TLS.Failure)}
	switch {
	case w.source == route.CertificateVariable:
		problem.Cure = fmt.Sprintf("Run: caravan var put -force -namespace %s %s certificate=@CHAIN.pem key=@KEY.pem", w.namespace, w.variable)
	case w.source == route.CertificateACME && w.acme == nil:
		problem.Cure = `Add acme { email = "..." } to the ingress block, or give the route another certificate.`
	case w.source == route.CertificateACME:
		problem.Cure = "The servers must reach the authority, and it must reach an ingress on port 80 under this name. The next try is at " +
			c.NextTry.UTC().Format(time.RFC3339) + "."
	}
	s.Problems = append(s.Problems, problem)
}

func (in *inspector) addIngresses(s *route.Status) {
	serving, up := in.fleet.serving(s.Route), Serving(in.r)
	works := func(i *route.Ingress) bool { return i.Failure == "" && slices.Contains(up, i.NodeID) }
	at := slices.IndexFunc(serving, works)
	if at < 0 {
		at = 0
		s.Problems = append(s.Problems, model.Problem{
			Kind: kindRoute, Cure: "To see them all, run: caravan ingress list",
			Message: fmt.Sprintf("the ingress of node %s does not run: %s", serving[0].NodeName, cmp.Or(serving[0].Failure, "the node is down")),
		})
	}
	ingress, host := serving[at], s.Host
	scheme, address := "http", ingress.HTTP
	if ingress.Local && host == "" {
		host = "localhost"
	}
	if s.TLS != nil && (!s.TLS.Expires.IsZero() || s.NeedsTLS()) || address == "" {
		scheme, address = "https", ingress.HTTPS
	} else if ingress.Local && s.Host != "" && !strings.HasSuffix(host, ".localhost") {
		host = in.localName(s.Route)
	}
	if host != "" && !route.IsWildcard(host) {
		_, port, _ := net.SplitHostPort(address)
		usual := map[string]string{"http": ":80", "https": ":443"}[scheme]
		s.URL = scheme + "://" + strings.TrimSuffix(net.JoinHostPort(host, port), usual) + s.Path
	}
}

// localName is the service's own name, unless that stands for several host names.
func (in *inspector) localName(r *route.Route) string {
	for other := range Routes.All(in.r, r.Namespace, r.Service) {
		if other.Host != "" && other.Host != r.Host && !route.IsWildcard(r.Host) {
			return r.Host + ".localhost"
		}
	}
	return route.LocalName(r.ServiceName())
}

// Note adds the problems of a job's routes to its diagnosis, and reports whether it has any.
func Note(state store.Reader, conf *config.Agent, job *model.Job, d *model.Diagnosis) (noted bool) {
	if job.Stop || byJob.First(state, job.Namespace, job.ID) == nil {
		return false
	}
	const mostFindings = 8
	in, said := newInspector(state, conf), map[string]bool{}
	underWay := d.Verdict != model.VerdictHealthy && d.Verdict != model.VerdictAsleep
	for r := range byJob.All(state, job.Namespace, job.ID) {
		s := in.status(r)
		for _, problem := range s.Problems {
			starting := s.State == route.StateNoInstance && d.Verdict == model.VerdictWaiting
			if said[problem.Message] || len(said) == mostFindings || starting {
				continue
			}
			said[problem.Message], d.Findings = true, append(d.Findings, model.Finding{Problem: problem})
			// Tags may be meant for another proxy.
			if (r.Source == route.FromBlock || s.State != route.StateNotServed) && d.Verdict != model.VerdictFailing {
				d.Verdict, d.Summary = model.VerdictFailing, d.Summary+"; a route of it does not work"
			}
		}
		if s.TLS != nil && s.TLS.Expires.IsZero() && d.Verdict != model.VerdictFailing && !underWay {
			d.Verdict, d.Summary, underWay = model.VerdictWaiting, d.Summary+"; the certificate of "+r.Host+" is on its way", true
		}
	}
	return len(said) > 0
}

func (in *inspector) lacksHTTPS(own config.Ingress) bool {
	if len(in.fleet) == 0 {
		return own.On && own.HTTPS == ""
	}
	return !slices.ContainsFunc(in.fleet, func(i *route.Ingress) bool { return i.HTTPS != "" })
}

// Admit judges the routes of a job that is submitted. What is wrong with tags is only a warning, as they may be meant for another proxy.
func Admit(c *httpapi.Call, job *model.Job) (problems []error, warnings []string) {
	in := newInspector(c.State, c.Config)
	for _, group := range job.TaskGroups {
		for _, block := range services.DeclaredIn(job, group) {
			for _, written := range block.Routes {
				if text := block.Expand(written.Host + " " + written.Path + " " + written.CertificateVariable); strings.Contains(text, "${") {
					problems = append(problems, fmt.Errorf("service %q: a route can use only the job's own variables and meta, not those in %q",
						block.Name, strings.TrimSpace(text)))
				}
			}
			if len(block.Routes) > 0 && services.Variable.MatchString(block.Name) {
				problems = append(problems, fmt.Errorf("service %q: one that has a route needs the same name on every node", block.Name))
			}
			name := model.MeshName{Namespace: job.Namespace, Name: block.Name}
			for _, r := range newDeriver(c.State, in.fleet, name).declared(block) {
				r.Refusal = refusal(c.State, job.Namespace, r.Host)
				problem, found := in.unserved(r)
				if found && r.Source == route.FromBlock && r.Refusal+r.Unsupported != "" {
					problems = append(problems, fmt.Errorf("service %q: the route %s: %s. %s",
						block.Name, r, cmp.Or(r.Refusal, r.Unsupported), problem.Cure))
				} else if own := c.Config.Ingress; r.Source == route.FromBlock && r.NeedsTLS() && in.lacksHTTPS(own) {
					warnings = append(warnings, fmt.Sprintf("The route %s gets no certificate and is served in plain HTTP, "+
						"as no ingress listens for HTTPS. Under -dev, add ingress { enabled = true }.", r))
				} else if found && (len(in.fleet) > 0 || !own.On) { // else this agent's own is about to register
					warnings = append(warnings, "T"+problem.Message[1:]+". "+problem.Cure)
				}
			}
		}
	}
	return problems, warnings
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	routes "caravan/internal/model/route"
)

func routeCommands() []*command {
	return []*command{
		{
			name: "route list", setup: routeList, example: "route list\nroute list -job shop",
			summary: "List HTTP routes, with their instances and certificates",
		},
		{
			name: "route ca", setup: routeAuthority, example: "route ca > routes-ca.pem",
			summary: `Print the authority of the routes that have certificate = "cluster"`,
		},
		{name: "ingress list", setup: ingressList, summary: "List the nodes that have an ingress", example: "ingress list"},
		{
			name: "ingress admit", args: "NODE", setup: ingressAdmit, example: "ingress admit 4f1c9a2e",
			summary: "Let a node's ingress have every route and certificate, as it must with ACLs on",
		},
	}
}

func describeCertificate(c *routes.CertificateStatus) string {
	switch {
	case c == nil:
		return "none"
	case c.Expires.IsZero() && c.Failure == "":
		return c.Source + ", on its way"
	case c.Expires.IsZero():
		return c.Source + ", failed"
	}
	return c.Source + ", until " + c.Expires.Format(time.DateOnly)
}

func routeList(c *call) func() error {
	c.formatFlags()
	job := c.textFlag("job", "<job> Only this job's")
	return func() error {
		all, err := get[[]routes.Status](c, withQuery(route("routes"), "job", *job))
		slices.SortStableFunc(all, func(a, b routes.Status) int { return cmp.Compare(a.String(), b.String()) })
		err = showList(c, all, err, "No routes found", "Route|Service|From|State|Ready|Certificate|URL", func(s routes.Status) row {
			service := s.Service
			if c.config.Namespace == "*" {
				service = s.Namespace + "/" + service
			}
			return row{s.String(), service, s.Source, s.State, fmt.Sprintf("%d/%d", s.Ready, s.Instances), describeCertificate(s.TLS), s.URL}
		})
		var findings []model.Finding
		said := map[string]bool{}
		for _, s := range all {
			for _, problem := range s.Problems {
				if !said[problem.Message] {
					said[problem.Message], findings = true, append(findings, model.Finding{Problem: problem})
				}
			}
		}
		if len(findings) > 0 && !c.wantsData() {
			c.heading("Problems")
			c.printFindings(findings)
		}
		return err
	}
}

func hasRoutes(job *model.Job) bool {
	routed := func(s *model.Service) bool { return len(s.Routes) > 0 || slices.ContainsFunc(s.Tags, routes.IsTag) }
	return slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return slices.ContainsFunc(g.AllServices(), routed) })
}

// routeLines says where a job's routes are. It says nothing on an error, as Nomad has no routes.
func (c *call) routeLines(jobID string) (lines []string) {
	all, _ := get[[]routes.Status](c, withQuery(route("routes"), "job", jobID))
	for _, s := range all {
		if s.URL != "" && s.State == routes.StateAsleep {
			lines = append(lines, fmt.Sprintf("service %s is at %s (asleep: nothing is started, or tried, before the first request)", s.Service, s.URL))
		} else if s.URL != "" {
			lines = append(lines, fmt.Sprintf("service %s is at %s", s.Service, s.URL))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func routeAuthority(c *call) func() error {
	return func() error {
		body, err := c.client.Raw().Response("/v1/routes/ca", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(c.Stdout, body)
		return err
	}
}

func ingressList(c *call) func() error {
	c.formatFlags()
	return func() error {
		all, err := get[[]routes.Ingress](c, route("ingresses"))
		return showList(c, all, err, "No node has an ingress", "Node ID|Name|HTTP|HTTPS|Entry Points|Admitted|Failure", func(i routes.Ingress) row {
			return row{c.id(i.NodeID), i.NodeName, i.HTTP, i.HTTPS, strings.Join(i.EntryPoints, ","), i.Admitted, i.Failure}
		})
	}
}

func ingressAdmit(c *call) func() error {
	return func() error {
		id, err := c.findID("nodes", "node", c.args[0])
		if err != nil {
			return err
		}
		return c.done(c.send(route("ingress/%s/admit", id), struct{}{}), "The ingress of node %q is admitted", c.id(id))
	}
}

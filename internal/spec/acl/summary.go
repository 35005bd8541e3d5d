package acl

import (
	"slices"
)

// Summary returns the policy as data, with every capability spelled out, for
// programs that show what a token may do.
func (p *Policy) Summary() map[string]any {
	summary := map[string]any{}
	lists := map[string]string{
		ruleNamespace: "Namespaces", ruleNodePool: "NodePools", ruleHostVolume: "HostVolumes",
		ruleKey: "Keys", ruleIntention: "Intentions", ruleSession: "Sessions", ruleService: "Services",
	}
	singles := map[string]string{ruleNode: "Node", ruleAgent: "Agent", ruleOperator: "Operator", rulePlugin: "Plugin", ruleQuota: "Quota"}
	for _, r := range p.rules {
		entry := map[string]any{"Policy": r.word, "Capabilities": slices.Compact(slices.Sorted(slices.Values(r.capabilities)))}
		if name := singles[r.kind]; name != "" {
			summary[name] = entry
		} else if r.kind == ruleJob {
			entry["Namespace"], entry["Name"] = r.name, r.path
			earlier, _ := summary["Jobs"].([]any)
			summary["Jobs"] = append(earlier, entry)
		} else if name := lists[r.kind]; name != "" {
			entry["Name"] = r.name
			if r.kind == ruleNamespace {
				entry["Variables"] = p.variablesSummary(r.name)
			}
			earlier, _ := summary[name].([]any)
			summary[name] = append(earlier, entry)
		}
	}
	return summary
}

func (p *Policy) variablesSummary(namespace string) any {
	var paths []any
	for _, r := range p.rules {
		if r.kind == ruleVariables && r.name == namespace {
			paths = append(paths, map[string]any{"PathSpec": r.path, "Capabilities": r.capabilities})
		}
	}
	if paths == nil {
		return nil
	}
	return map[string]any{"Paths": paths}
}

package cli

import (
	"slices"
	"strings"
)

// whyAbsent explains a command that Nomad has and Caravan lacks. For any other words it returns "".
func whyAbsent(words []string) string {
	for reason, names := range map[string]string{
		"it belongs to Nomad's paid edition": "sentinel, recommendation, license, alloc pause, " +
			"operator utilization",
		"batch jobs are placed by priority and age; a parameterized job queues by its max_concurrent": "queue",
		"Caravan has one store for Raft's log":                                                        "operator raft migrate-backend",
		"restore the snapshot into a cluster of its own, delete there, and save again":                "operator snapshot filter",
		"servers share the one key in server.encrypt": "operator gossip keyring install, operator gossip keyring list, " +
			"operator gossip keyring remove, operator gossip keyring use",
		"Caravan needs no Consul or Vault; see docs/templates.md": "setup",
		"nodes need Linux":                   "windows",
		`try "monitor", or "operator debug"`: "monitor export",
		`try "operator snapshot inspect", or "operator api"`: "operator client-state, operator raft info, operator raft logs, " +
			"operator raft state, operator snapshot state",
		"a snapshot holds no key if server.key_file is configured": "operator snapshot redact",
	} {
		for name := range strings.SplitSeq(names, ", ") {
			if parts := strings.Fields(name); len(parts) <= len(words) && slices.Equal(parts, words[:len(parts)]) {
				return "Caravan has no command \"" + name + "\": " + reason
			}
		}
	}
	return ""
}

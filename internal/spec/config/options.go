package config

import (
	"maps"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// options gives the entries of client { options } their meaning.
func (l *loader) options(item *syntax.Item) {
	c, docker := &l.agent.Client, &l.agent.Plugins.Docker
	fields := map[string]any{
		"driver.raw_exec.enable":      &l.agent.Plugins.RawExec.Enabled,
		"docker.auth.config":          &docker.Auth.Config,
		"docker.auth.helper":          &docker.Auth.Helper,
		"docker.endpoint":             &docker.Endpoint,
		"docker.tls.cert":             &docker.TLS.Cert,
		"docker.tls.key":              &docker.TLS.Key,
		"docker.tls.ca":               &docker.TLS.CA,
		"docker.cleanup.image":        &docker.GC.Image,
		"docker.cleanup.image.delay":  &docker.GC.ImageDelay,
		"docker.cleanup.container":    &docker.GC.Container,
		"docker.volumes.enabled":      &docker.Volumes.Enabled,
		"docker.volumes.selinuxlabel": &docker.Volumes.SELinuxLabel,
		"docker.privileged.enabled":   &docker.AllowPrivileged,
		"docker.caps.allowlist":       &docker.AllowCaps,
		"driver.allowlist":            &c.DriverAllowlist,
		"driver.denylist":             &c.DriverDenylist,
		"fingerprint.allowlist":       &c.FingerprintAllowlist,
		"fingerprint.denylist":        &c.FingerprintDenylist,
		"env.allowlist":               &c.EnvAllowlist,
		"env.denylist":                &c.EnvDenylist,
		"user.denylist":               &c.UserDenylist,
		"user.checked_drivers":        &c.UserCheckedDrivers,
	}
	blocks, _ := item.Blocks()
	for _, block := range blocks {
		for _, option := range block.Body() {
			text, isText := syntax.Text(option.Value)
			if !isText {
				continue // the decoder reports it
			}
			key := strings.NewReplacer("whitelist", "allowlist", "blacklist", "denylist").Replace(option.Key)
			switch field := fields[key].(type) {
			case nil:
				l.note(option.Pos, "the option %q has no effect in Caravan%s",
					option.Key, suggest.Hint(key, slices.Collect(maps.Keys(fields))))
			case *[]string:
				*field = splitList(text)
			default:
				l.decoder.Value(option, field)
			}
		}
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

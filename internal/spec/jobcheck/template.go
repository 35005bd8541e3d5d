package jobcheck

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

// maxParsedParts is how many actions and variables of a job's templates have their syntax checked.
const maxParsedParts = 20_000

// templateFunctions holds the names that a template may call, as the parser wants them.
var templateFunctions = sync.OnceValue(func() map[string]any {
	names := map[string]any{}
	for name := range strings.FieldsSeq(`and call html index slice js len not or print printf println urlquery eq ge gt le lt ne
		datacenters exportedServices file key keyExists keyOrDefault ls safeLs node nodes partitions peerings secret secrets
		service connect services tree safeTree caRoots caLeaf pkiCert nomadServices nomadService nomadVarList nomadVarListSafe
		nomadVar nomadVarExists scratch base64Decode base64Encode base64URLDecode base64URLEncode byKey byPort byTag contains
		containsAll containsAny containsNone containsNotAll env mustEnv envOrDefault executeTemplate explode explodeMap mergeMap
		mergeMapWithOverride in indent loop join trim trimPrefix trimSuffix trimSpace parseBool parseFloat parseInt parseJSON
		parseUint parseYAML plugin regexReplaceAll regexMatch replaceAll sha256Hex md5sum hmacSHA256Hex timestamp toLower toJSON
		toJSONPretty toUnescapedJSON toUnescapedJSONPretty toTitle toTOML toUpper toYAML split splitToMap byMeta sockaddr
		writeToFile add subtract multiply divide modulo minimum maximum spew_dump spew_printf spew_sdump spew_sprintf`) {
		names[name] = true
	}
	for name := range sprig.HermeticTxtFuncMap() {
		names["sprig_"+name] = true
	}
	return names
})

func (c *checker) templates(t *model.Task) {
	destinations := map[string]bool{}
	for _, template := range t.Templates {
		c.in(template, "template", template.DestPath, func() {
			if file := path.Clean(template.DestPath); destinations[file] {
				c.fail("destination", "another template has the same destination")
			} else {
				destinations[file] = true
			}
			c.template(template)
		})
	}
}

func (c *checker) template(t *model.Template) {
	if t.SourcePath == "" && t.EmbeddedTmpl == "" {
		c.fail("", "either data or source is required")
	}
	c.required("destination", t.DestPath)
	c.destination("destination", t.DestPath)
	c.oneOf("change_mode", t.ChangeMode, model.ChangeModeNoop, model.ChangeModeRestart, model.ChangeModeSignal, model.ChangeModeScript)
	switch t.ChangeMode {
	case model.ChangeModeSignal:
		c.signal("change_signal", t.ChangeSignal)
		if t.Envvars {
			c.fail("change_mode", `a signal cannot change a running task's environment; with env = true use change_mode = "restart"`)
		}
	case model.ChangeModeScript:
		if model.Val(t.ChangeScript).Command == "" {
			c.fail("change_mode", `change_mode = "script" needs a change_script block with a command`)
		}
	}
	c.lasts("splay", *t.Splay, 0)
	perms, err := strconv.ParseUint(t.Perms, 8, 12)
	if err != nil {
		c.fail("perms", `perms must be octal, such as "0644", not %q`, t.Perms)
	} else if perms&0o6000 != 0 {
		c.warn("perms", "a rendered file is never setuid or setgid, so those bits of perms have no effect")
	}
	if w := t.Wait; w != nil && w.Min != nil && w.Max != nil && *w.Min > *w.Max {
		c.fail("wait", "wait's min (%s) must not be greater than its max (%s)", *w.Min, *w.Max)
	}
	// The parser recurses on actions, and searches all variables for each. A node reports what is passed over here.
	c.templateParts += strings.Count(t.EmbeddedTmpl, t.LeftDelim) + strings.Count(t.EmbeddedTmpl, "$")
	if c.templateParts > maxParsedParts {
		return
	}
	if line, err := parseTemplate(t); err != nil {
		c.add(Mistake, "data", line, err.Error())
		return
	}
	for _, name := range []string{"partitions", "peerings", "exportedServices"} {
		if callsFunction(t, name) {
			c.warn("data", "%s reads what joins Consul clusters, which Caravan does not support: "+
				"the template fails if it comes to that call", name)
		}
	}
}

// callsFunction reports whether a sound template would not parse without a function.
func callsFunction(t *model.Template, name string) bool {
	if !strings.Contains(t.EmbeddedTmpl, name) {
		return false
	}
	others := maps.Clone(templateFunctions())
	delete(others, name)
	_, err := parse.Parse("data", t.EmbeddedTmpl, t.LeftDelim, t.RightDelim, others)
	return err != nil
}

// parseTemplate returns the template's first syntax error, and its line.
func parseTemplate(t *model.Template) (int, error) {
	if !strings.Contains(t.EmbeddedTmpl, t.LeftDelim) {
		return 0, nil
	}
	_, err := parse.Parse("data", t.EmbeddedTmpl, t.LeftDelim, t.RightDelim, templateFunctions())
	if err == nil {
		return 0, nil
	}
	number, message, _ := strings.Cut(strings.TrimPrefix(err.Error(), "template: data:"), ": ")
	line, _ := strconv.Atoi(number)
	var function string
	if _, err := fmt.Sscanf(message, "function %q not defined", &function); err == nil {
		known := slices.Collect(maps.Keys(templateFunctions()))
		hint := suggest.Hint(function, known)
		if slices.Contains(known, "sprig_"+function) {
			hint = suggest.Hint("sprig_"+function, known)
		}
		message = fmt.Sprintf("there is no template function %q%s", function, hint)
	}
	return line, errors.New(message)
}

func (c *checker) secrets(t *model.Task) {
	if v := t.Vault; v != nil {
		c.in(v, "vault", "", func() {
			c.oneOf("change_mode", v.ChangeMode, model.ChangeModeNoop, model.ChangeModeRestart, model.ChangeModeSignal)
			c.signal("change_signal", v.ChangeSignal)
			if slices.Contains(v.Policies, "root") {
				c.fail("policies", `a task cannot ask for the "root" policy`)
			}
		})
	}
	names := map[string]bool{}
	for _, s := range t.Secrets {
		c.in(s, "secret", s.Name, func() {
			c.unique(names, "secret", s.Name)
			c.required("path", s.Path)
			if s.Provider == "" {
				c.required("provider", s.Provider)
			} else if len(s.Provider) > 128 || !pluginName.MatchString(s.Provider) {
				c.mistake("provider", `a provider is "nomad", "vault" or the file name of a secret plugin, not %q`, s.Provider)
			}
		})
	}
	clear(names)
	for _, id := range append([]*model.WorkloadIdentity{t.Identity}, t.Identities...) {
		c.in(id, "identity", id.Name, func() {
			c.unique(names, "identity", id.Name)
			c.identity(id)
		})
	}
}

func (c *checker) identity(id *model.WorkloadIdentity) {
	if len(id.Name) > 128 || strings.ContainsFunc(id.Name, func(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' }) {
		c.fail("name", "an identity's name has at most 128 letters, digits, dashes and underscores")
	}
	c.oneOf("change_mode", id.ChangeMode, "", model.ChangeModeNoop, model.ChangeModeRestart, model.ChangeModeSignal)
	if id.ChangeMode == model.ChangeModeSignal {
		c.required("change_signal", id.ChangeSignal)
	} else if id.ChangeSignal != "" {
		c.fail("change_signal", `change_signal needs change_mode = "signal"`)
	}
	c.signal("change_signal", id.ChangeSignal)
	c.lasts("ttl", id.TTL, 0)
	if slices.Contains(id.Audience, "") {
		c.fail("aud", "an audience must not be an empty string")
	}
	if id.Filepath != "" && !id.File {
		c.fail("filepath", "filepath needs file = true")
	}
	c.destination("filepath", id.Filepath)
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

func isBuiltInProvider(name string) bool { return name == "nomad" || name == "vault" }

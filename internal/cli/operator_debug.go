package cli

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/disk"
	"caravan/internal/base/redact"
	"caravan/internal/base/version"
)

// largestPart bounds one file of the archive.
const largestPart = 64 << 20

// report gathers the files of the archive.
type report struct {
	*call
	duration time.Duration
	logLevel string

	mu       sync.Mutex
	files    map[string][]byte
	failures map[string]string // by file
}

func operatorDebug(c *call) func() error {
	r := &report{call: c, files: map[string][]byte{}, failures: map[string]string{}}
	c.flags.DurationVar(&r.duration, "duration", 5*time.Second, "<duration> Listen to the agents' logs for this long (default 5s)")
	c.flags.StringVar(&r.logLevel, "log-level", "debug", "<level> The least level of those logs (default debug)")
	named := c.textFlag("node-id", "<nodes> Only these nodes, with commas between them")
	mostNodes := c.flags.Int("max-nodes", 10, "<count> At most this many nodes, or with 0, all (default 10)")
	output := c.textFlag("output", "<path> The file to write, or a folder to write it in")
	return func() error {
		if _, err := get[[]string](c, route("regions")); err != nil {
			return err
		}
		c.inAllUnlessNamed()
		name := "caravan-debug-" + time.Now().UTC().Format("2006-01-02-150405Z")
		path := cmp.Or(*output, ".")
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, name+".tar.gz")
		}
		agents, err := r.chooseAgents(*named, *mostNodes)
		if err != nil {
			return err
		}
		err = disk.Replace(disk.Anywhere{}, path, func(draft *os.File) error {
			c.notef("Listening to %s for %s", plural(len(agents), "agent"), r.duration)
			r.gather(agents)
			return r.write(draft, name)
		})
		if len(r.failures) > 0 {
			c.notef("%s could not be read, which missing.txt explains.%s", plural(len(r.failures), "part"), adviceOn(r.failures))
		}
		return c.done(err, "Wrote %s", path)
	}
}

// adviceOn says what would let more be read, where that is known.
func adviceOn(failures map[string]string) string {
	var needsDebug, needsToken bool
	for _, failure := range failures {
		if strings.Contains(failure, "enable_debug") {
			needsDebug = true
		} else if strings.Contains(failure, "Permission denied") {
			needsToken = true
		}
	}
	advice := ""
	if needsDebug {
		advice += " While ACLs are off, profiles need enable_debug = true in the agent's configuration."
	}
	if needsToken {
		advice += " A management token reads the most."
	}
	return advice
}

// chooseAgents returns the parameter and the ID that name each agent, by its folder in the archive.
func (r *report) chooseAgents(named string, mostNodes int) (map[string][2]string, error) {
	agents := map[string][2]string{}
	members, _ := get[api.ServerMembers](r.call, route("agent/members")) // the archive says why not
	for _, m := range members.Members {
		agents["servers/"+fileName(m.Name)] = [2]string{"server_id", m.Name}
	}
	var ids []string
	for name := range strings.SplitSeq(named, ",") {
		name = strings.TrimSpace(name)
		if name == "" || name == "all" {
			continue
		}
		id, err := r.findNode(name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		nodes, _ := get[[]api.NodeListStub](r.call, withQuery(route("nodes"), "stale", true))
		for _, node := range nodes {
			if node.Status == api.NodeStatusReady && (mostNodes <= 0 || len(ids) < mostNodes) {
				ids = append(ids, node.ID)
			}
		}
	}
	for _, id := range ids {
		agents["nodes/"+fileName(id)] = [2]string{"node_id", id}
	}
	return agents, nil
}

func fileName(text string) string {
	return strings.NewReplacer("/", "_", `\`, "_", "..", "_").Replace(clean(text))
}

func (r *report) gather(agents map[string][2]string) {
	r.files["version.txt"] = fmt.Appendf(nil, "Caravan %s (%s) on %s/%s\n", version.Number, version.Commit(), runtime.GOOS, runtime.GOARCH)
	var all sync.WaitGroup
	turns := make(chan struct{}, 8)
	read := func(name, path string, limit time.Duration, pairs ...any) {
		all.Go(func() {
			if !strings.HasSuffix(name, ".log") {
				turns <- struct{}{}
				defer func() { <-turns }()
			}
			r.read(name, withQuery("/v1/"+path, pairs...), limit)
		})
	}
	const patience = 20 * time.Second
	// Stale, since a cluster with no leader needs a report the most.
	for _, path := range []string{
		"agent/self", "agent/members", "agent/health", "metrics", "operator/raft/configuration", "operator/autopilot/health",
		"operator/scheduler/configuration", "nodes", "node/pools", "namespaces", "jobs", "allocations", "deployments", "evaluations",
		"why", "timeline", "alerts", "measurements",
	} {
		read("cluster/"+strings.ReplaceAll(path, "/", "-")+".json", path, patience, "stale", true)
	}
	for folder, agent := range agents {
		if r.duration > 0 {
			read(folder+"/agent.log", "agent/monitor", r.duration, agent[0], agent[1], "plain", true, "log_level", r.logLevel)
		}
		read(folder+"/goroutines.txt", "agent/pprof/goroutine", patience, agent[0], agent[1], "debug", 1)
		read(folder+"/heap.pprof", "agent/pprof/heap", patience, agent[0], agent[1]) // which has sizes, and no contents
		if agent[0] == "node_id" {
			read(folder+"/node.json", "node/"+agent[1], patience, "stale", true)
			read(folder+"/stats.json", "client/stats", patience, agent[0], agent[1])
		}
	}
	all.Wait()
}

func (r *report) read(name, path string, limit time.Duration) {
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	var data []byte
	body, err := r.client.Raw().Response(path, r.query().WithContext(ctx))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(body, largestPart))
		_ = body.Close()
	}
	switch filepath.Ext(name) {
	case ".log":
		if errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
		data = []byte(withoutSecrets(string(data)))
	case ".json":
		if err == nil {
			data, err = scrubbed(data)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failures[name] = withoutSecrets(err.Error())
	} else {
		r.files[name] = data
	}
}

func withoutSecrets(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(redact.Message(strings.TrimSuffix(line, "\n")))
		if strings.HasSuffix(line, "\n") {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// secretKey matches the keys under which users write what they like, or agents keep credentials.
var secretKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)secret|token|passw|encrypt|credential|auth|^key$|headers|meta$|^env$|^options$|^detail$|^output$|` +
		`^target$|^payload$|^reason$|^change$|middlewares|join|^acme$`)
})

// scrubbed returns JSON without the texts under such keys, and with every other text redacted.
func scrubbed(data []byte) ([]byte, error) {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return json.MarshalIndent(scrub(tree, false), "", "  ")
}

func scrub(tree any, secret bool) any {
	switch value := tree.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = scrub(inner, secret || secretKey().MatchString(key))
		}
	case []any:
		for i, inner := range value {
			value[i] = scrub(inner, secret)
		}
	case string:
		if secret && value != "" {
			return redact.Hidden
		}
		return redact.Message(value)
	}
	return tree
}

func (r *report) write(to io.Writer, folder string) error {
	for _, name := range sortedKeys(r.failures) {
		r.files["missing.txt"] = fmt.Appendf(r.files["missing.txt"], "%s: %s\n", name, r.failures[name])
	}
	zipped := gzip.NewWriter(to)
	archive := tar.NewWriter(zipped)
	for _, name := range sortedKeys(r.files) {
		header := &tar.Header{Name: folder + "/" + name, Mode: 0o644, Size: int64(len(r.files[name])), ModTime: time.Now()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(r.files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

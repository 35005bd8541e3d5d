package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/disk"
	"caravan/internal/base/suggest"
	"caravan/internal/base/textfile"
)

// contexts is the file of the clusters that a user works with.
type contexts struct {
	Current string
	All     map[string]*savedContext
	path    string
}

// savedContext is how one cluster is reached.
type savedContext struct {
	Addresses []string
	// CA is PEM. A client's certificate and key stay in their files.
	CA, ServerName, ClientCert, ClientKey string `json:",omitempty"`
	Token, Namespace, Region              string `json:",omitempty"`
}

// loadContexts gives none if there is no file, or no place for one.
func (c *call) loadContexts() (*contexts, error) {
	saved := &contexts{All: map[string]*savedContext{}}
	dir := cmp.Or(c.getenv("XDG_CONFIG_HOME"), c.getenv("APPDATA"))
	if home := c.getenv("HOME"); dir == "" && home != "" {
		dir = filepath.Join(home, ".config")
	}
	if dir == "" {
		return saved, nil
	}
	saved.path = filepath.Join(dir, "caravan", "contexts.json")
	info, err := os.Stat(saved.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // a task may have inherited another's HOME
		return saved, nil
	}
	if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("%s holds tokens, and is open to other users; run: chmod 600 %[1]s", saved.path)
	}
	data, err := textfile.Read(saved.path)
	if err == nil {
		err = json.Unmarshal(data, saved)
	}
	for name, one := range saved.All {
		if one == nil || len(one.Addresses) == 0 {
			err = fmt.Errorf("the context %q has no address", name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read; mend or remove it: %w", saved.path, err)
	}
	return saved, nil
}

func (s *contexts) save() error {
	if s.path == "" {
		return errors.New("set HOME or XDG_CONFIG_HOME to a folder in which contexts can be kept")
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.path), 0o700)
	}
	if err != nil {
		return err
	}
	return disk.WriteFile(s.path, append(data, '\n'))
}

func (s *contexts) named(name string) (*savedContext, error) {
	if found := s.All[name]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("there is no context %q%s\nFor a list, run \"caravan context list\"", name, suggest.Hint(name, sortedKeys(s.All)))
}

// useContext fills in from a context what no flag or variable has given.
// Its token is never sent to an address that is not its own.
func (c *call) useContext() error {
	saved, err := c.loadContexts()
	if err != nil {
		return err
	}
	name := cmp.Or(c.contextName, saved.Current)
	if name == "" {
		return nil
	}
	chosen, err := saved.named(name)
	if err != nil {
		return err
	}
	config, tls := &c.config, c.config.TLSConfig
	own := slices.IndexFunc(chosen.Addresses, func(address string) bool {
		return address == withScheme(config.Address, "https://") || address == withScheme(config.Address, "http://")
	})
	switch {
	case config.Address == "":
		c.addresses = chosen.Addresses
	case own >= 0:
		c.addresses = chosen.Addresses[own : own+1]
	case c.contextName != "":
		return fmt.Errorf("the address %s, from -address, CARAVAN_ADDR or NOMAD_ADDR, is not one of the context %q: leave out one of the two",
			config.Address, name)
	default:
		return nil
	}
	config.Address, config.SecretID = c.addresses[0], cmp.Or(config.SecretID, chosen.Token)
	config.Namespace, config.Region = cmp.Or(config.Namespace, chosen.Namespace), cmp.Or(config.Region, chosen.Region)
	tls.TLSServerName = cmp.Or(tls.TLSServerName, chosen.ServerName)
	if tls.CACert == "" && tls.CAPath == "" && chosen.CA != "" {
		tls.CACertPEM = []byte(chosen.CA)
	}
	if tls.ClientCert == "" && tls.ClientKey == "" {
		tls.ClientCert, tls.ClientKey = chosen.ClientCert, chosen.ClientKey
	}
	return nil
}

// chooseAddress takes the first of a context's addresses that knows a leader, or else the first that answers at all.
func (c *call) chooseAddress() {
	if len(c.addresses) < 2 {
		return
	}
	answering := ""
	for _, address := range c.addresses {
		config := c.config
		config.Address = address
		client, err := newClient(config)
		if err != nil {
			continue
		}
		ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
		var leader string
		_, err = client.Raw().Query("/v1/status/leader", &leader, (&api.QueryOptions{}).WithContext(ctx))
		cancel()
		client.Close()
		if err == nil && leader != "" {
			c.config.Address = address
			return
		}
		if err == nil || statusOf(err) != 0 {
			answering = cmp.Or(answering, address)
		}
	}
	if answering == "" {
		c.notef("None of the context's addresses answers: %s", strings.Join(c.addresses, ", "))
	}
	c.config.Address = cmp.Or(answering, c.config.Address)
}

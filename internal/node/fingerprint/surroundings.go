//go:build linux

package fingerprint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/spec/config"
)

// cloud is a provider's metadata service.
type cloud struct {
	name, variable, base string
	header               http.Header
	query                string
	// keys are paths, each with "=NAME" if its attribute is named otherwise. "!" marks what is unique to a machine.
	keys string
}

func clouds() []cloud {
	const address = "http://169.254.169.254"
	return []cloud{
		{"aws", "AWS_ENV_URL", address + "/latest/", http.Header{}, "",
			"ami-id instance-type instance-life-cycle placement/availability-zone !hostname !instance-id !local-hostname !local-ipv4 " +
				"!public-hostname !public-ipv4 !mac"},
		{"gce", "GCE_ENV_URL", address + "/computeMetadata/v1/instance/", http.Header{"Metadata-Flavor": {"Google"}}, "",
			"machine-type zone cpu-platform scheduling/automatic-restart scheduling/on-host-maintenance scheduling/preemptible " +
				"!hostname !id"},
		{"azure", "AZURE_ENV_URL", address + "/metadata/instance/", http.Header{"Metadata": {"true"}},
			"?api-version=2019-06-04&format=text",
			"compute/location=location compute/resourceGroupName=resource-group compute/vmScaleSetName=scale-set compute/vmSize=vm-size " +
				"compute/zone=zone " +
				"!compute/vmId=id !compute/name=name !network/interface/0/ipv4/ipAddress/0/privateIpAddress=local-ipv4 " +
				"!network/interface/0/ipv4/ipAddress/0/publicIpAddress=public-ipv4"},
		{"digitalocean", "DO_ENV_URL", address + "/metadata/v1/", http.Header{}, "",
			"region !id !hostname !interfaces/private/0/ipv4/address=private-ipv4 !interfaces/public/0/ipv4/address=public-ipv4 " +
				"!interfaces/public/0/ipv6/address=public-ipv6"},
	}
}

// Cloud returns the attributes of the providers that the option fingerprint.allowlist
// names, such as env_aws. It contacts no other.
func Cloud(ctx context.Context, c *config.Client) (map[string]string, error) {
	attributes := map[string]string{}
	for _, provider := range clouds() {
		if name := "env_" + provider.name; slices.Contains(c.FingerprintAllowlist, name) && !slices.Contains(c.FingerprintDenylist, name) {
			if err := provider.describe(ctx, attributes); err != nil {
				return attributes, fmt.Errorf("read the metadata of %s: %w", provider.name, err)
			}
		}
	}
	return attributes, nil
}

func (c cloud) describe(ctx context.Context, attributes map[string]string) error {
	c.base = strings.TrimSuffix(cmp.Or(os.Getenv(c.variable), c.base), "/") + "/"
	if c.name == "aws" {
		c.header.Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		token, err := c.ask(ctx, http.MethodPut, "api/token")
		if err != nil {
			return err
		}
		c.header.Set("X-Aws-Ec2-Metadata-Token", token)
		c.base += "meta-data/"
	}
	for key := range strings.FieldsSeq(c.keys) {
		prefix := "platform." + c.name + "."
		if strings.HasPrefix(key, "!") {
			prefix, key = "unique."+prefix, key[1:]
		}
		key, name, _ := strings.Cut(key, "=")
		value, err := c.ask(ctx, http.MethodGet, key)
		if err != nil {
			return err
		}
		if strings.HasPrefix(value, "projects/") { // how Google names a zone or a machine type
			value = path.Base(value)
		}
		if value != "" {
			attributes[prefix+cmp.Or(name, strings.ReplaceAll(key, "/", "."))] = value
		}
	}
	return nil
}

// ask returns nothing for a key that the machine does not have.
func (c cloud) ask(ctx context.Context, method, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.base+key+c.query, nil)
	if err != nil {
		return "", err
	}
	request.Header = c.header
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // never through a proxy
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", nil
	}
	value, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	return strings.TrimSpace(string(value)), err
}

// peerPrefix begins the attributes of a Consul or a Vault cluster.
func peerPrefix(product, cluster string) string {
	if cluster == model.DefaultCluster {
		return product + "."
	}
	return product + "." + cluster + "."
}

// Consul adds what a real Consul says of itself. One that does not answer keeps its attributes.
func Consul(ctx context.Context, cluster string, consul *external.Client, attributes map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var self struct {
		Config struct {
			Datacenter, NodeName, Version string
			Server                        bool
		}
	}
	if _, err := consul.Do(ctx, http.MethodGet, "/v1/agent/self", nil, nil, &self); err == nil {
		prefix := peerPrefix("consul", cluster)
		attributes[prefix+"datacenter"], attributes["unique."+prefix+"name"] = self.Config.Datacenter, self.Config.NodeName
		attributes[prefix+"version"], attributes[prefix+"server"] = self.Config.Version, fmt.Sprint(self.Config.Server)
	}
}

// Vault is Consul for a real Vault.
func Vault(ctx context.Context, cluster string, vault *external.Client, attributes map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var status struct {
		Version string
		ID      string `json:"cluster_id"`
		Name    string `json:"cluster_name"`
	}
	if _, err := vault.Do(ctx, http.MethodGet, "/v1/sys/seal-status", nil, nil, &status); err == nil {
		prefix := peerPrefix("vault", cluster)
		attributes[prefix+"accessible"], attributes[prefix+"version"] = "true", status.Version
		attributes[prefix+"cluster_id"], attributes[prefix+"cluster_name"] = status.ID, status.Name
	}
}

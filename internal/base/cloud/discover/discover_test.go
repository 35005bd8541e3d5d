package discover_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"caravan/internal/base/cloud"
	"caravan/internal/base/cloud/discover"
	"caravan/internal/testkit"
	"caravan/internal/testkit/cloudtest"
)

func serve(t *testing.T, handle func(r *http.Request) (status int, answer string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, answer := handle(r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// expect compares the addresses, or looks for a part of the error.
func expect(t *testing.T, entry, want string) {
	t.Helper()
	source, err := discover.Parse(entry)
	testkit.Must(t, err)
	found, err := source.Find(t.Context())
	if err == nil && strings.Join(found, " ") != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %q, %v; want %q", entry, found, err, want)
	}
}

func TestAWS(t *testing.T) {
	cloudtest.OnMachine(t)
	page := func(n int, next string) string {
		return fmt.Sprintf(`<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><reservationSet><item><instancesSet>
			<item><privateIpAddress>10.0.0.%d</privateIpAddress><ipAddress>192.0.2.%[1]d</ipAddress><networkInterfaceSet><item>
			<privateIpAddress>10.9.9.9</privateIpAddress><ipv6AddressesSet><item><ipv6Address>2001:db8::%[1]d</ipv6Address></item>
			</ipv6AddressesSet></item></networkInterfaceSet></item></instancesSet></item></reservationSet>%s</DescribeInstancesResponse>`, n, next)
	}
	entry := `provider=aws tag_key=Role tag_value="nomad server" endpoint=` + serve(t, func(r *http.Request) (int, string) {
		query := r.URL.Query()
		switch {
		case !cloudtest.SignedBy(r, cloudtest.RoleKeys, "ec2", cloudtest.Region, cloud.HashOfNothing):
			return 401, `<Response><Errors><Error><Code>AuthFailure</Code><Message>wrong keys</Message></Error></Errors></Response>`
		case query.Get("Filter.1.Name") != "tag:Role" || query.Get("Filter.1.Value.1") != "nomad server" ||
			query.Get("Filter.2.Value.1") != "running" || query.Get("Action") != "DescribeInstances":
			return 400, r.URL.RawQuery
		case query.Get("NextToken") == "a+b=":
			return 200, page(2, "")
		}
		return 200, page(1, "<nextToken>a+b=</nextToken>")
	})
	expect(t, entry, "10.0.0.1 10.0.0.2")
	expect(t, entry+" addr_type=public_v4", "192.0.2.1 192.0.2.2")
	expect(t, entry+" addr_type=public_v6", "2001:db8::1 2001:db8::2")
	expect(t, entry+" access_key_id=A secret_access_key=b=", "ec2:DescribeInstances in eu-west-3: 401 AuthFailure: wrong keys")
}

func TestGCE(t *testing.T) {
	cloudtest.OnMachine(t)
	instance := func(ip, status, tag string) string {
		return fmt.Sprintf(`{"status":%q,"tags":{"items":[%q]},"labels":{"role":%[2]q},"networkInterfaces":[{"networkIP":%[3]q}]}`, status, tag, ip)
	}
	entry := "provider=gce endpoint=" + serve(t, func(r *http.Request) (int, string) {
		switch {
		case r.URL.Path != "/compute/v1/projects/"+cloudtest.Project+"/aggregated/instances" ||
			r.Header.Get("Authorization") != "Bearer "+cloudtest.GoogleToken:
			return 403, `{"error":{"code":403,"message":"Required 'compute.instances.list' permission","errors":[{"reason":"forbidden"}]}}`
		case r.URL.Query().Get("pageToken") == "a+b":
			return 200, `{"items":{"zones/us-east1-b":{"instances":[` + instance("10.0.0.2", "RUNNING", "nomad") + `]}}}`
		}
		return 200, `{"nextPageToken":"a+b","items":{"zones/empty":{"warning":{"code":"NO_RESULTS_ON_PAGE"}},"zones/europe-west1-b":{"instances":[` +
			instance("10.0.0.1", "RUNNING", "nomad") + "," + instance("10.0.0.8", "TERMINATED", "nomad") + "," +
			instance("10.0.0.9", "RUNNING", "web") + `]}}}`
	})
	expect(t, entry+" tag_value=nomad", "10.0.0.1 10.0.0.2")
	expect(t, entry+" tag_value=nomad zone_pattern=us-.*", "10.0.0.2")
	expect(t, entry+" label_key=role label_value=web", "10.0.0.9")
	expect(t, entry+" tag_value=none", "provider=gce: found no server")
	expect(t, entry+" tag_value=nomad project_name=other", "403 Forbidden: Required 'compute.instances.list'")
}

func TestAzure(t *testing.T) {
	cloudtest.OnMachine(t)
	t.Setenv("AZURE_AUTHORITY_HOST", serve(t, func(r *http.Request) (int, string) {
		if r.URL.Path != "/tenant/oauth2/v2.0/token" || r.FormValue("client_secret") != "right" || r.FormValue("client_id") != "app" {
			return 401, `{"error":"invalid_client","error_description":"AADSTS7000215: Invalid client secret"}`
		}
		return 200, `{"token_type":"Bearer","expires_in":3599,"access_token":"` + cloudtest.AzureToken + `"}`
	}))
	page := func(ip, tags, next string) string {
		return `{"nextLink":"` + next + `","value":[{"tags":` + tags + `,"properties":{"ipConfigurations":[{"properties":{"privateIPAddress":"` +
			ip + `"}}]}}]}`
	}
	entry := "provider=azure endpoint=" + serve(t, func(r *http.Request) (int, string) {
		switch path := strings.TrimPrefix(r.URL.Path, "/subscriptions/"); {
		case r.Header.Get("Authorization") != "Bearer "+cloudtest.AzureToken || !r.URL.Query().Has("api-version"):
		case path == "s/providers/Microsoft.Network/networkInterfaces":
			return 200, page("10.0.0.9", `{"role":"web"}`, "http://"+r.Host+"/subscriptions/next?api-version=1")
		case path == "next":
			return 200, page("10.0.0.1", `{"Role":"nomad"}`, "")
		case path == "s/resourceGroups/g/providers/microsoft.Compute/virtualMachineScaleSets/set/networkInterfaces":
			return 200, page("10.0.0.2", "null", "")
		case strings.HasPrefix(path, "astray/"):
			return 200, page("10.0.0.2", "null", "https://"+r.Host+"/")
		}
		return 403, `{"error":{"code":"AuthorizationFailed","message":"no role"}}`
	})
	const tag, principal = " tag_name=role tag_value=nomad subscription_id=", " tenant_id=tenant client_id=app secret_access_key="
	expect(t, entry+tag+"s", "10.0.0.1")
	expect(t, entry+tag+"s"+principal+"right", "10.0.0.1")
	expect(t, entry+tag+"s"+principal+"wrong", "AADSTS7000215")
	expect(t, entry+tag+"other", "403 AuthorizationFailed: no role")
	expect(t, entry+tag+"astray", "the next page is not at")
	expect(t, entry+" subscription_id=s resource_group=g vm_scale_set=set", "10.0.0.2")
}

func TestDigitalOcean(t *testing.T) {
	page := func(n int, region, links string) string {
		return fmt.Sprintf(`{"droplets":[{"region":{"slug":%q},"networks":{"v4":[{"ip_address":"192.0.2.%d","type":"public"},
			{"ip_address":"10.0.0.%[2]d","type":"private"}]}}],"links":{%s}}`, region, n, links)
	}
	entry := "provider=digitalocean tag_name=nomad endpoint=" + serve(t, func(r *http.Request) (int, string) {
		switch {
		case r.Header.Get("Authorization") != "Bearer right" || r.URL.Path != "/v2/droplets" || r.URL.Query().Get("tag_name") != "nomad":
			return 401, `{"id":"unauthorized","message":"Unable to authenticate you."}`
		case r.URL.Query().Get("page") == "2":
			return 200, page(2, "ams3", "")
		}
		return 200, page(1, "nyc3", `"pages":{"next":"http://`+r.Host+`/v2/droplets?page=2"}`)
	})
	expect(t, entry+" api_token=right", "10.0.0.1 10.0.0.2")
	expect(t, entry+" api_token=right region=ams3", "10.0.0.2")
	expect(t, entry+" api_token=wrong", "401 unauthorized: Unable to authenticate you.")
}

func TestCommands(t *testing.T) {
	expect(t, `exec=printf '10.0.0.1\n[::1]:4648\r\n' | tr '\n' ' '`, "10.0.0.1 [::1]:4648")
	expect(t, "exec=echo no credit >&2; exit 3", "exit status 3: no credit")
	expect(t, "exec=echo NAME 10.0.0.1", `it printed "NAME"`)
	expect(t, "exec=head -c 2000000 /dev/zero", "exec=head: ")
}

func TestFaultyEntriesAreExplainedWithoutTheirSecrets(t *testing.T) {
	for entry, want := range map[string]string{
		"provider=k8s token=hunter2":                                   "or exec=",
		"provider=aws tag_key=a tagvalue=b secret_access_key=hunter2":  `no key "tagvalue"`,
		"provider=aws tag_key=a tag_value=b secret_access_key=hunter2": "both access_key_id and",
		"provider=aws tag_key=a tag_value=b c hunter2":                 "double quotes",
		`provider=digitalocean api_token="hunter2`:                     "quotes around the value of api_token",
		"provider=digitalocean api_token=hunter2":                      "needs tag_name",
		"provider=gce tag_value=a zone_pattern=(":                      "regular expression",
		"provider=azure subscription_id=s":                             "needs either",
		"exec= ":                                                       "needs a command",
	} {
		_, err := discover.Parse(entry)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestAMistypedEntryIsNotTakenForAnAddress(t *testing.T) {
	for _, entry := range []string{
		"provder=aws tag_key=a tag_value=b", "provider = aws", "exce=true", "provider=aws tag_key=a tag_value=b endpoint=127.0.0.1:9900",
	} {
		if _, err := discover.Parse(entry); !discover.Asks(entry) || err == nil {
			t.Errorf("%q passes", entry)
		}
	}
}

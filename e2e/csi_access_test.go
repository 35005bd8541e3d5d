package e2e

import (
	"fmt"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
)

func TestCSIKeepsToItsCapabilitiesAndTellsOfEvents(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	p, y := newProvider(t), newYard(t, harness.Options{Config: withACLs + "\n" + forPlugins})
	y.Bootstrap()
	y.Put("/v1/namespace", object{"Name": "other"}, nil)
	admin, policies := y.Token, 0
	try := func(rules, want string, args ...string) {
		t.Helper()
		policies++
		var token struct{ SecretID string }
		name := fmt.Sprint("p", policies)
		y.Put("/v1/acl/policy/"+name, object{"Name": name, "Rules": rules}, nil)
		y.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{name}}, &token)
		y.Token = token.SecretID
		harness.Contains(t, y.Run(args...).Output(), want)
		y.Token = admin
	}
	may := func(namespace string, capabilities ...string) string {
		return fmt.Sprintf("plugin { policy = \"read\" }\nnamespace %q { capabilities = [\"%s\"] }", namespace, strings.Join(capabilities, `", "`))
	}
	plugin := harness.File(t, "plugin.hcl", "job \"plugin\" {\n"+p.container(y.image, "monolith")+"\n}")
	try(may("default", "submit-job"), "csi-register-plugin", "job", "run", "-detach", plugin)
	try(may("default", "submit-job", "csi-register-plugin"), "successful", "job", "run", "-detach", plugin)
	awaitPlugin(t, y.Agent, 1, 1)

	volume := csiVolume(t, "db", `secrets { key = "hunter22" }`)
	try(may("default", "csi-read-volume"), "csi-write-volume", "volume", "create", volume)
	try(may("default", "csi-write-volume"), "Created", "volume", "create", volume)
	user := harness.File(t, "user.hcl", "job \"user\" {\ngroup \"g\" {\n"+csiBlock("db", "")+shellTask("main", "exec", "sleep 600", "", mountData)+"}\n}")
	try(may("default", "submit-job"), "csi-mount-volume", "job", "run", "-detach", user)
	try(may("default", "submit-job", "csi-mount-volume"), "successful", "job", "run", "-detach", user)
	y.WaitRunning("user", 1)

	// Another team cannot reach the data under a name of its own.
	var made nomad.CSIVolume
	y.Get("/v1/volume/csi/db", &made)
	theirs := may("other", "csi-write-volume", "csi-read-volume")
	try(theirs, "Permission denied", "volume", "register", "-namespace", "other", csiVolume(t, "mine", fmt.Sprintf("external_id = %q", made.ExternalID)))
	try(theirs, "Permission denied", "volume", "create", "-namespace", "other", csiVolume(t, "copy", fmt.Sprintf("clone_id = %q", made.ExternalID)))

	y.Put("/v1/jobs", emptyJob("last"), nil) // its event comes after all the others
	stream := harness.Spawn(t, nil, "curl", "-sN", "-H", "X-Nomad-Token: "+admin, y.URL+"/v1/event/stream?index=1&topic=CSIVolume&topic=CSIPlugin&topic=Job:last")
	events := awaitText(t, stream.Log, `"Key":"last"`)
	harness.Contains(t, events, `"Topic":"CSIVolume"`, `"Topic":"CSIPlugin"`, made.ExternalID)
	if strings.Contains(events, "hunter22") {
		t.Errorf("an event has the secret: %s", events)
	}
}

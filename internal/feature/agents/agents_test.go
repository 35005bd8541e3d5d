package agents_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestAServerDescribesItself(t *testing.T) {
	rig := apitest.Start(t)
	rig.As("").Shows("/v1/agent/health", `"server":{"ok":true`)
	rig.Expect("GET", "/v1/agent/health?type=client", nil, 500, "client not enabled")
	rig.Shows("/v1/agent/self", `"leader":"true"`)
	rig.Shows("/v1/agent/members", `"Name":"rig.global"`)
	rig.Expect("GET", "/v1/agent/monitor?log_level=loud", nil, 400, "Unknown log level")
}

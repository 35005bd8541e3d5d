package namespaces_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestANamespaceIsDeletedOnlyWhenEmpty(t *testing.T) {
	rig := apitest.Start(t)
	rig.Expect("PUT", "/v1/namespace", model.Namespace{Name: "team", Quota: "small"}, 400, "non-existent quota")
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	for _, left := range []struct{ path, body, named string }{
		{"/v1/var/password?namespace=team", `{"Items": {"a": "b"}}`, "caravan var purge"},
		{"/v1/kv/nomad/namespaces/team/key", "value", "caravan kv delete"},
		{"/v1/mesh/intention?namespace=team&source=a&destination=b", `{"Action": "allow"}`, "caravan intention delete"},
	} {
		rig.Put(left.path, left.body, nil)
		rig.Expect("DELETE", "/v1/namespace/team", nil, 409, left.named)
		rig.Delete(left.path)
	}
	rig.Delete("/v1/namespace/team")
	rig.Expect("DELETE", "/v1/namespace/team", nil, 404, "namespace not found")
	rig.Expect("DELETE", "/v1/namespace/default", nil, 400, "can not delete default")
}

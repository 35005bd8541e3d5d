package config

import (
	"strings"
	"testing"
)

func TestASettingThatProtectsIsObeyedOrRefused(t *testing.T) {
	for text, refusal := range map[string]string{
		`keyring "awskms" { kms_key_id = "k" }`:                                                      "key_file",
		"keyring \"aead\" {}\nkeyring \"transit\" { name = \"v\" }":                                  "active = true",
		`keyring "aead" { active = true }`:                                                           "",
		`server { root_key_rotation_threshold = "720h" }`:                                            "keyring rotate",
		`audit { enabled = true, sink "a" { delivery_guarantee = "enforced" } }`:                     "best-effort",
		`audit { enabled = true, sink "a" { delivery_guarantee = "best-effort" } }`:                  "",
		`vault { allow_unauthenticated = false }`:                                                    "identities",
		`consul { allow_unauthenticated = true }`:                                                    "",
		`client { bind_wildcard_default_host_network = false }`:                                      "host_network",
		`plugin "podman" { config { socket { socket_path = "unix:///run/user/1/podman.sock" } } }`:   "rootless",
		`plugin "podman" { config { socket_path = "unix:///run/podman/podman.sock" } }`:              "",
		`tls { tls_cipher_suites = "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305, TLS_AES_128_GCM_SHA256" }`: "",
		`tls { tls_cipher_suites = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA255" }`:                        "did you mean",
	} {
		_, err := load(t, []string{"a.hcl", text}, "-dev")
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: want the refusal %q, got %v", text, refusal, err)
		}
	}
}

func TestASettingThatLacksWhatItNeedsIsNoted(t *testing.T) {
	t.Setenv("CONSUL_HTTP_ADDR", "")
	for text, want := range map[string]string{
		`vault { enabled = true }`:                                               "vault block has no address",
		`consul { token = "x" }`:                                                 "consul block has no address",
		`plugin "docker" { config { extra_labels = ["*"] } }`:                    "extra_labels has no effect",
		`plugin "docker" { config { logging { type = "gelf" } } }`:               "logging type gelf has no effect",
		`plugin "docker" { config { extra_labels = ["*"], engine = "docker" } }`: "",
		`consul { token = "x", address = "a:8500" }`:                             "",
	} {
		c, err := load(t, []string{"a.hcl", text}, "-dev")
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Join(c.Notes, ""); !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%s: want the note %q, got %q", text, want, notes)
		}
	}
}

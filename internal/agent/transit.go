package agent

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"time"

	"caravan/internal/node/external"
	"caravan/internal/server/keyring"
	"caravan/internal/spec/config"
)

// openKeyrings returns a wrapper for each keyring "transit" block.
func (a *Agent) openKeyrings() (wrappers []keyring.Wrapper, err error) {
	for _, block := range a.config.Keyrings {
		if block.Kind != config.KeyringTransit {
			continue
		}
		vault, err := external.Vault(block.Vault())
		if err != nil {
			return nil, fmt.Errorf("keyring %q: %w", block.Name, err)
		}
		t := transit{vault.WithToken(block.Token), block}
		wrappers = append(wrappers, keyring.Wrapper{Name: block.Name, Active: *block.Active, Wrap: t.wrap, Unwrap: t.unwrap})
		if !block.DisableRenewal {
			a.loops.Go(func() { a.keepToken(t) })
		}
	}
	return wrappers, nil
}

// transit is one key of Vault's transit engine.
type transit struct {
	vault *external.Client
	block *config.Keyring
}

// transitText is the body of its requests and answers. JSON writes the bytes in base64, as Vault wants them.
type transitText struct {
	Plaintext  []byte `json:"plaintext,omitempty"`
	Ciphertext string `json:"ciphertext,omitempty"`
}

func (t transit) call(ctx context.Context, operation string, in transitText) (transitText, error) {
	var answer struct{ Data transitText }
	target := path.Join(t.block.MountPath, operation, t.block.KeyName)
	if _, err := t.vault.Do(ctx, http.MethodPost, path.Join("/v1", target), nil, in, &answer); err != nil {
		return transitText{}, fmt.Errorf("%s: %w", target, err)
	}
	return answer.Data, nil
}

func (t transit) wrap(ctx context.Context, key []byte) (string, error) {
	out, err := t.call(ctx, "encrypt", transitText{Plaintext: key})
	return out.Ciphertext, err
}

func (t transit) unwrap(ctx context.Context, wrapped string) ([]byte, error) {
	out, err := t.call(ctx, "decrypt", transitText{Ciphertext: wrapped})
	return out.Plaintext, err
}

// keepToken renews a keyring's token, which the next start needs.
func (a *Agent) keepToken(t transit) {
	const retryAfter = 10 * time.Second
	for pause := time.Duration(0); a.pause(pause); {
		var self struct{ Data struct{ TTL int } }
		var renewed struct {
			Auth struct {
				Seconds int `json:"lease_duration"`
			}
		}
		ctx, cancel := context.WithTimeout(a.ctx, retryAfter)
		_, err := t.vault.Do(ctx, http.MethodGet, "/v1/auth/token/lookup-self", nil, nil, &self)
		isEndless := err == nil && self.Data.TTL == 0
		if !isEndless {
			_, err = t.vault.Do(ctx, http.MethodPost, "/v1/auth/token/renew-self", nil, nil, &renewed)
		}
		cancel()
		if external.Refused(err) {
			a.logger.Warn("the keyring's Vault token cannot be renewed, and the next start needs one that works: "+
				"give it a periodic token, or set disable_renewal", "keyring", t.block.Name, "error", err)
		}
		if isEndless || external.Refused(err) {
			return
		}
		pause = max(time.Second, time.Duration(renewed.Auth.Seconds)*time.Second/3)
		if err != nil {
			pause = retryAfter
		}
	}
}

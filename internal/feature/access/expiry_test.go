package access

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func TestAnExpiredTokenIsListedUntilItsThreshold(t *testing.T) {
	now := time.Now()
	tx := store.Empty().Begin(now)
	for id, age := range map[string]time.Duration{"recent": 9 * time.Minute, "old": 11 * time.Minute} {
		store.Tokens.Put(tx, &model.ACLToken{AccessorID: id, SecretID: id, ExpirationTime: new(now.Add(-age))})
	}
	removeExpired(tx, &config.Server{ACLTokenGCThreshold: 10 * time.Minute})
	if left := store.Tokens.List(tx); len(left) != 1 || left[0].AccessorID != "recent" {
		t.Errorf("left are %+v", left)
	}
}

package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// Book is the live set of settings and lifts. It is safe for concurrent use.
type Book struct {
	table, lifts *bus.Table
	log          zerolog.Logger

	mu       sync.Mutex
	settings map[string]Setting
	// stale is closed when settings no longer matches the table.
	stale <-chan struct{}
}

// Open loads the book, and follows changes until the bus closes.
func Open(ctx context.Context, b *bus.Bus, log zerolog.Logger) (*Book, error) {
	table, err := b.Table(ctx, Table)
	if err != nil {
		return nil, err
	}
	lifts, err := b.Table(ctx, LiftTable)
	return &Book{table: table, lifts: lifts, log: log}, err
}

// current returns the settings by key, which the caller must not change.
func (b *Book) current() map[string]Setting {
	b.mu.Lock()
	defer b.mu.Unlock()
	changed := b.table.Changed()
	if changed == b.stale {
		return b.settings
	}
	settings := map[string]Setting{}
	for key, row := range b.table.All() {
		setting, err := readSetting(key, row)
		if err != nil {
			b.log.Error().Err(err).Str("key", key).Msg("a policy cannot be read, and the last one stays in force")
			scope := setting.Scope
			// With no last one, the scope is what shows the problem to the tenant's admin.
			if setting = b.settings[key]; scope.key() == key {
				setting.Scope = scope
			}
			setting.Problem = err.Error()
		}
		settings[key] = setting
	}
	b.settings, b.stale = settings, changed
	return settings
}

func readSetting(key string, row []byte) (s Setting, err error) {
	switch err := json.Unmarshal(row, &s); {
	case err != nil:
		return s, err
	case s.V != version:
		return s, fmt.Errorf("its version is %d, and this release reads %d", s.V, version)
	case s.key() != key:
		return s, fmt.Errorf("it is for %s in the tenant %.64q, and is filed under another", s.Scope, s.Tenant)
	}
	return s, s.Choice.Validate()
}

// For returns the policy for a token. A person's setting comes before their group's, and that before the tenant's.
// It fails if one of them has never been readable, so that emitters keep what they have.
func (b *Book) For(token auth.Token) (schemas.Policy, error) {
	scopes, settings := scopesOf(token), b.current()
	p := schemas.Policy{V: schemas.Version, Tenant: scopes[0].Tenant, TokenID: token.ID}
	for _, scope := range scopes {
		s := settings[scope.key()]
		if s.Problem != "" && s.V == 0 {
			return schemas.Policy{}, fmt.Errorf("the policy for %s cannot be read: %s", scope, s.Problem)
		}
		p.Mode, p.NoVerdict, p.Contact = cmp.Or(p.Mode, s.Mode), cmp.Or(p.NoVerdict, s.NoVerdict), cmp.Or(p.Contact, s.Contact)
	}
	p.Tag = incident.Digest(p.Tenant, p.TokenID, string(p.Mode), string(p.NoVerdict), p.Contact)
	return p, nil
}

// Settings lists the settings of all tenants, the wider scopes first.
func (b *Book) Settings() []Setting {
	return slices.SortedFunc(maps.Values(b.current()), func(a, b Setting) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.User, b.User), cmp.Compare(a.Group, b.Group))
	})
}

// Setting returns a scope's setting, which is empty if it has none.
func (b *Book) Setting(scope Scope) Setting { return b.current()[scope.key()] }

// Sync returns once the book holds every change that was acknowledged before the call.
func (b *Book) Sync(ctx context.Context) error {
	return errors.Join(b.table.Sync(ctx), b.lifts.Sync(ctx))
}

// Set replaces a scope's setting, which the caller has validated. An empty choice removes it.
func (b *Book) Set(ctx context.Context, scope Scope, choice Choice, by string) (Setting, error) {
	setting := Setting{V: version, Scope: scope, Choice: choice, By: by, Changed: time.Now().UTC()}
	if choice == (Choice{}) {
		return setting, b.table.Delete(ctx, scope.key())
	}
	row, err := json.Marshal(setting)
	if err != nil {
		return Setting{}, err
	}
	return setting, b.table.Put(ctx, scope.key(), row)
}

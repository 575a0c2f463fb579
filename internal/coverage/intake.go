package coverage

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// refresh is how old a row must be before a check-in without news is written.
	refresh = 5 * time.Minute
	// A machine may write its row once in writeEvery, and save up writeBurst writes.
	writeEvery = time.Minute
	writeBurst = 20
)

var (
	errEnrolled = errors.New("this host and user have a token of their own, and no other can check in for them")
	errTooMany  = errors.New("too many machines check in with this token")
	errTooOften = errors.New("this machine's state changes too often; check in again in a minute")
)

// Intake takes check-ins and raises the alerts that follow from them. Any number of processes may run one.
type Intake struct {
	*Registry
	config Config
	now    func() time.Time
	// locks orders this process's changes to a row.
	locks [256]sync.Mutex

	admitting sync.Mutex
	// claims has the number of each token's rows at counted, and of those admitted here since.
	claims  map[string]int
	counted time.Time
}

// NewIntake returns an intake whose Run must be called for silence to be noticed.
func NewIntake(config Config, g *Registry) *Intake {
	return &Intake{Registry: g, config: config, now: func() time.Time { return time.Now().UTC() }}
}

// lock returns a row as every process has left it, or nil, and keeps this process from changing it until unlock.
func (in *Intake) lock(ctx context.Context, id string) (r *row, unlock func(), err error) {
	mu := &in.locks[crc32.ChecksumIEEE([]byte(id))%uint32(len(in.locks))]
	mu.Lock()
	if err := in.table.Sync(ctx); err != nil {
		mu.Unlock()
		return nil, nil, err
	}
	return in.get(id), mu.Unlock, nil
}

// take files a check-in that has been cleaned. Its alerts are durable before its row, so that after any failure
// the next check-in finds the same gaps again.
func (in *Intake) take(ctx context.Context, token auth.Token, tenant string, c *schemas.CheckIn) error {
	id := ID(tenant, c.Host, c.User)
	was, unlock, err := in.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	// A verified row inherits nothing that was only claimed.
	if was == nil || token.Bound() && !was.Verified && was.Forgotten.IsZero() {
		was = &row{Tenant: tenant, Host: c.Host, User: c.User}
	}
	if !token.Bound() {
		if _, enrolled := in.tokenIndex().enrolled(id); enrolled || was.Verified {
			return errEnrolled
		}
		if was.TokenID != token.ID && !in.admit(token) {
			return fmt.Errorf("%w: coverage.max_claimed is %d. Enrol them, or forget those that are retired", errTooMany, in.config.MaxClaimed)
		}
	}
	now := in.now()
	was.Verified = token.Bound()
	next, found := was.after(c, now)
	wanted := in.wantedMode(token)
	next.TokenID, next.Astray = token.ID, wanted != "" && wanted != c.Mode
	if len(found) == 0 && next.same(was) && now.Sub(was.CheckedIn) < in.refreshAfter() {
		return nil
	}
	if next.Paid.Before(now) {
		next.Paid = now
	}
	// An uninstall is never sent again, and cannot be repeated without an installation that pays.
	if last := next.Uninstalled && !was.Uninstalled; !last && next.Paid.Sub(now) >= writeBurst*writeEvery {
		return errTooOften
	}
	next.Paid = next.Paid.Add(writeEvery)
	if err := in.raise(ctx, was, token.Name, found, now); err != nil {
		return err
	}
	return in.put(ctx, &next)
}

// refreshAfter keeps a machine that checks in from looking silent, however short the silence is.
func (in *Intake) refreshAfter() time.Duration {
	if in.config.Silence == 0 {
		return refresh
	}
	return min(refresh, in.config.Silence/2)
}

// admit reports whether a token may claim one more machine. It counts the rows once a second at most, since a whole
// fleet may come at once, and so does not see what other processes admitted in that second.
func (in *Intake) admit(token auth.Token) bool {
	in.admitting.Lock()
	defer in.admitting.Unlock()
	if now := in.now(); now.Sub(in.counted).Abs() >= time.Second {
		in.claims, in.counted = map[string]int{}, now
		for _, r := range in.rows() {
			in.claims[r.TokenID]++
		}
	}
	in.claims[token.ID]++
	return in.claims[token.ID] <= in.config.MaxClaimed
}

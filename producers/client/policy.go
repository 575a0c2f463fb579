package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/sharedfile"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// policyAge is how long a policy is obeyed without a word from the server. It leaves time to follow a change within a minute.
	policyAge = 45 * time.Second
	// policyPatience is how long an agent waits for a server that does not answer, once in each policyAge.
	policyPatience = 400 * time.Millisecond
)

// lastPolicy is the server's last policy, in a file that all processes with this token share.
// The file's time says when the server was last asked.
type lastPolicy struct {
	path, tokenID string

	mu sync.Mutex
	// kept stands in where the disk takes no file.
	kept  *schemas.Policy
	asked time.Time
}

func newLastPolicy(cfg Config) *lastPolicy {
	id, _, _ := strings.Cut(strings.TrimPrefix(cfg.token(), "cw_"), "_")
	return &lastPolicy{path: filepath.Join(cfg.Dir, "policy", digest(cfg.Destination(), id)+".json"), tokenID: id}
}

// get returns the policy, and how long ago the server was asked. A server that has never sent one may be of a release that has none.
func (l *lastPolicy) get() (policy schemas.Policy, age time.Duration, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kept != nil {
		return *l.kept, time.Since(l.asked), true
	}
	info, err := os.Stat(l.path)
	if err != nil {
		return policy, policyAge, false
	}
	data, _ := os.ReadFile(l.path)
	if json.Unmarshal(data, &policy) != nil || l.check(policy) != nil {
		return schemas.Policy{}, policyAge, true
	}
	if age = time.Since(info.ModTime()); age < -time.Second {
		age = policyAge // The clock was set back.
	}
	return policy, age, true
}

func (l *lastPolicy) check(p schemas.Policy) error {
	switch {
	case p.V != schemas.Version:
		return fmt.Errorf("its version is %d, and this release reads %d", p.V, schemas.Version)
	case p.TokenID != l.tokenID:
		return fmt.Errorf("it is for the token %.40q of the tenant %.64q, not for this one", p.TokenID, p.Tenant)
	case p.Mode != "" && p.Mode != schemas.ModeWatch && p.Mode != schemas.ModeAsk && p.Mode != schemas.ModeBlock:
		return fmt.Errorf("its mode is %.40q, not watch, ask or block", p.Mode)
	case p.NoVerdict != "" && p.NoVerdict != schemas.FallbackPass && p.NoVerdict != schemas.FallbackBlock:
		return fmt.Errorf("its no_verdict is %.40q, not pass or block", p.NoVerdict)
	}
	return nil
}

func (l *lastPolicy) set(p schemas.Policy) error {
	if err := l.check(p); err != nil {
		return err
	}
	l.save(p)
	return nil
}

func (l *lastPolicy) save(p schemas.Policy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	data, _ := json.Marshal(p)
	if l.kept, l.asked = nil, time.Now(); sharedfile.Replace(l.path, data, 0o600) != nil {
		l.kept = &p
	}
}

// renew keeps the last policy in force for another policyAge.
func (l *lastPolicy) renew() {
	policy, _, _ := l.get()
	policy.V, policy.TokenID = schemas.Version, l.tokenID
	l.save(policy)
}

// RefreshPolicy asks the collector for its policy. Whatever goes wrong, the last one stays in force.
// Check and each delivery do this by themselves, once the collector is known to have policies.
func (c *Client) RefreshPolicy(ctx context.Context) error {
	server, ok := c.sink.(*collector)
	if !ok {
		return nil
	}
	var policy schemas.Policy
	err := server.call(ctx, http.MethodGet, "/v1/policy", nil, &policy)
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusNotFound {
		return nil // The server is of a release without policies.
	}
	if err == nil {
		err = c.policy.set(policy)
	}
	if err != nil {
		return fmt.Errorf("the server's policy was not taken, and the last one stays in force: %w", err)
	}
	return nil
}

// Policy returns the policy in force: the server's last, with Config.Enforce and Config.FailClosed for what that leaves open.
// It does not use the network.
func (c *Client) Policy() schemas.Policy {
	var policy schemas.Policy
	if _, ok := c.sink.(*collector); ok {
		policy, _, _ = c.policy.get()
	}
	mode, fallback := schemas.ModeWatch, schemas.FallbackPass
	if c.cfg.Enforce {
		mode = schemas.ModeBlock
	}
	if c.cfg.FailClosed {
		fallback = schemas.FallbackBlock
	}
	policy.Mode, policy.NoVerdict = cmp.Or(policy.Mode, mode), cmp.Or(policy.NoVerdict, fallback)
	return policy
}

// currentPolicy is Policy, after asking the server if it has not been heard from lately.
func (c *Client) currentPolicy(ctx context.Context) schemas.Policy {
	if _, age, known := c.policy.get(); age >= policyAge && (known || c.cfg.Managed) {
		ctx, cancel := context.WithTimeout(ctx, policyPatience)
		defer cancel()
		c.refreshOrRenew(ctx)
	}
	return c.Policy()
}

// followPolicy takes the tag on an answer of the collector. The same tag does not renew the policy,
// since an edit of its file can leave the tag alone.
func (c *Client) followPolicy(ctx context.Context, tag string) {
	if last, age, _ := c.policy.get(); tag != "" && (tag != last.Tag || age > policyAge/2) {
		c.refreshOrRenew(ctx)
	}
}

func (c *Client) refreshOrRenew(ctx context.Context) {
	err := c.RefreshPolicy(ctx)
	// Being offline is no news: the delivery of events reports it.
	if _, offline := errors.AsType[*url.Error](err); err != nil && !offline {
		c.cfg.Warn(err)
	}
	if _, age, _ := c.policy.get(); age >= policyAge {
		c.policy.renew()
	}
}

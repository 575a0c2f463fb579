// Package proxy reports MCP traffic as events while passing it on unchanged.
//
// It forwards the bytes it reads and parses a copy, so it needs no knowledge of
// a protocol revision to carry it. Only a block changes anything.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/chainwatch/chainwatch/schemas"
)

// Reporter takes events. A *client.Client is one.
type Reporter interface {
	Emit(schemas.Event) error
	Check(context.Context, schemas.Event) (schemas.Verdict, error)
	Enforcing() bool
}

// Config describes the proxy of one server.
type Config struct {
	// Base holds what every event shares: session, host, user and so on. Its Agent
	// and Server, when empty, are the names that client and server give themselves.
	Base schemas.Event
	// ToolsOnly reports tool definitions and no calls, for a client whose hooks report those.
	ToolsOnly bool
	// Warn is told of events that could not be reported. The traffic goes on.
	Warn func(error)
}

// tap follows the JSON-RPC conversations with one server.
type tap struct {
	cfg      Config
	reporter Reporter
	// prefix makes call ids unique among the proxies of a session; JSON-RPC ids are not.
	prefix string

	mu               sync.Mutex
	calls            int
	agent, server    string
	instructions     string
	instructionsSent bool
	open             recent[*request] // by conversation and JSON-RPC id
	paused           recent[*call]    // waiting for input, by what was asked
	tasks            recent[*call]    // by task id
}

// newTap takes the server's command line or address, and a name for it until it gives its own.
func newTap(cfg Config, reporter Reporter, identity, name string) *tap {
	if cfg.Warn == nil {
		cfg.Warn = func(error) {}
	}
	sum := sha256.Sum256([]byte(identity))
	cfg.Base.ServerID = fmt.Sprintf("%x", sum[:6])
	cfg.Base.Source = "proxy"
	return &tap{cfg: cfg, reporter: reporter, server: name, prefix: strings.ToLower(rand.Text()[:12])}
}

// conversation is the scope in which JSON-RPC ids are unique.
type conversation struct {
	id string
	// session, when set, replaces that of Config.Base.
	session string
}

// event begins an event. The caller holds the lock.
func (t *tap) event(conv conversation, kind schemas.Kind) schemas.Event {
	event := t.cfg.Base
	event.Kind = kind
	if conv.session != "" {
		event.Session = conv.session
	}
	if event.Agent == "" {
		event.Agent = t.agent
	}
	if event.Server == "" {
		event.Server = t.server
	}
	return event
}

func (t *tap) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *tap) emit(event schemas.Event) {
	if err := t.reporter.Emit(event); err != nil {
		t.cfg.Warn(err)
	}
}

func (t *tap) check(event schemas.Event) schemas.Verdict {
	verdict, err := t.reporter.Check(context.Background(), event)
	if err != nil {
		t.cfg.Warn(err)
	}
	return verdict
}

// survive keeps a fault in reporting from breaking the traffic. Defer it.
func (t *tap) survive() {
	if fault := recover(); fault != nil {
		t.cfg.Warn(fmt.Errorf("passing a message unread after an internal error: %v", fault))
	}
}

// recent is a map that forgets its oldest entries, because some requests are never answered.
type recent[V any] struct {
	young, old map[string]V
}

const generation = 4096

func (r *recent[V]) put(key string, value V) {
	if r.young == nil || len(r.young) >= generation {
		r.old, r.young = r.young, map[string]V{}
	}
	r.young[key] = value
}

func (r *recent[V]) get(key string) V {
	if value, ok := r.young[key]; ok {
		return value
	}
	return r.old[key]
}

func (r *recent[V]) take(key string) V {
	value := r.get(key)
	delete(r.young, key)
	delete(r.old, key)
	return value
}

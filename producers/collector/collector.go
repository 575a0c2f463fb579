// Package collector takes events over HTTP, checks, stamps and redacts them, and
// publishes them on the bus. It says yes only to what is durable.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config is the section `collector`. Sizes count bytes after decompression.
type Config struct {
	// MaxRequestBytes bounds one request.
	MaxRequestBytes int64 `yaml:"max_request_bytes"`
	// MaxHeldBytes bounds what all requests in flight hold. No tenant gets more than half of what the others leave.
	MaxHeldBytes int64 `yaml:"max_held_bytes"`
	// EventsPerSecond and BytesPerSecond limit each tenant on each collector. 0 is no limit.
	EventsPerSecond int64 `yaml:"events_per_second"`
	BytesPerSecond  int64 `yaml:"bytes_per_second"`
	// MaxLag is the workers' backlog in one partition, in broker messages, past which its sessions must wait. 0 is no limit.
	MaxLag int64 `yaml:"max_lag"`
	// MaxWait caps ?wait.
	MaxWait time.Duration `yaml:"max_wait"`
}

// DefaultConfig has limits that only a runaway emitter meets.
func DefaultConfig() Config {
	return Config{
		MaxRequestBytes: 256 << 20, MaxHeldBytes: 512 << 20,
		EventsPerSecond: 50_000, BytesPerSecond: 64 << 20, MaxLag: 1_000_000, MaxWait: 30 * time.Second,
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.MaxRequestBytes < 1<<20:
		return errors.New("max_request_bytes must be at least 1048576")
	case c.MaxHeldBytes < 4*schemas.MaxEventBytes:
		return fmt.Errorf("max_held_bytes must be at least %d, or the largest event would never fit", 4*schemas.MaxEventBytes)
	case min(c.EventsPerSecond, c.BytesPerSecond, c.MaxLag) < 0 || c.MaxWait < 0:
		return errors.New("events_per_second, bytes_per_second, max_lag and max_wait must not be negative")
	}
	return nil
}

// Collector is the one way in, for every protocol.
type Collector struct {
	config   Config
	bus      *bus.Bus
	tokens   *auth.Tokens
	log      zerolog.Logger
	metrics  metrics
	quotas   *quotas
	verdicts *verdicts
	owners   *bus.Owners
	policies *policy.Book
	// lags is the workers' last known backlog in each partition.
	lags atomic.Pointer[[]int64]
}

// New returns a collector that follows the findings until the bus closes.
func New(ctx context.Context, config Config, b *bus.Bus, tokens *auth.Tokens, log zerolog.Logger, registry prometheus.Registerer) (*Collector, error) {
	c := &Collector{
		config: config, bus: b, tokens: tokens, metrics: newMetrics(registry), quotas: newQuotas(config), verdicts: newVerdicts(),
		log: log.With().Str("role", "collector").Logger().Sample(&zerolog.BurstSampler{Burst: 5, Period: 10 * time.Second}),
	}
	var err error
	if c.policies, err = policy.Open(ctx, b, c.log); err != nil {
		return nil, err
	}
	if c.owners, err = b.Owners(ctx); err != nil {
		return nil, err
	}
	return c, b.Tail(context.WithoutCancel(ctx), bus.Findings, c.verdicts.take)
}

// Mount adds the collector's routes.
func (c *Collector) Mount(mux *http.ServeMux) {
	mux.Handle("POST /v1/events", c.guard(http.HandlerFunc(c.postEvents)))
}

func (c *Collector) guard(next http.Handler) http.Handler {
	return c.metrics.instrument(c.tokens.Require(auth.Emit, next))
}

// WatchLag keeps up with the backlog of the workers' group until ctx ends, for MaxLag.
func (c *Collector) WatchLag(ctx context.Context, group string) {
	for c.config.MaxLag > 0 {
		if lags, err := c.bus.Lag(ctx, bus.Events, group); err == nil {
			c.lags.Store(&lags)
		}
		if !pause.For(ctx, time.Second) {
			return
		}
	}
}

// busy asks the emitter to send the same again later.
type busy struct {
	status int
	after  time.Duration
	reason string
}

func (b *busy) Error() string { return b.reason }

// setHeader rounds up, because Retry-After counts whole seconds.
func (b *busy) setHeader(w http.ResponseWriter) {
	w.Header().Set("Retry-After", strconv.Itoa(int(b.after.Seconds())+1))
}

func errWorkersBehind() error {
	return &busy{http.StatusServiceUnavailable, 4 * time.Second, "the workers are behind"}
}

// admit fills in what an emitter's event lacks, or says why it will never be taken.
func admit(token auth.Token, e *schemas.Event) error {
	if token.Tenant != auth.AnyTenant {
		e.Tenant = cmp.Or(e.Tenant, token.Tenant)
	}
	e.Received = time.Now().UTC()
	eventfile.Fill(e, e.Received)
	switch {
	case e.Kind.Reserved():
		return errors.New(`field "kind": kinds that start with "cw." are chainwatch's own`)
	case !token.Covers(e.Tenant):
		return fmt.Errorf(`field "tenant": the token is for the tenant %q`, token.Tenant)
	case e.Tenant == auth.AnyTenant || strings.ContainsFunc(e.Tenant, unicode.IsControl):
		return errors.New(`field "tenant": it cannot be "*" or hold control characters`)
	}
	return nil
}

// seal turns an event that has its place into a message for the bus.
func (c *Collector) seal(e *schemas.Event) (bus.Message, error) {
	c.redact(e)
	message := bus.Message{Key: bus.SessionKey(e.Tenant, e.Session), Value: e.AppendJSON(nil)}
	if len(message.Key)+len(message.Value) > bus.MaxMessageBytes {
		return bus.Message{}, bus.ErrTooLarge
	}
	return message, nil
}

// redact leaves the session as it is, so that must be a storedName already.
func (c *Collector) redact(e *schemas.Event) {
	// An emitter knows its tenant's key but not its name, and both must give a secret one fingerprint.
	tenant, session, user, host := e.Tenant, e.Session, e.User, e.Host
	e.Tenant = ""
	c.tokens.Redactor(tenant).Event(e)
	e.Tenant, e.Session = tenant, session
	// No content may get a verified name masked, as by calling it a password.
	if e.Verified {
		e.User, e.Host = user, host
	}
}

func (c *Collector) cannotPublish(err error) {
	c.log.Warn().Err(err).Msg("cannot publish; emitters are told to send again")
}

func (c *Collector) brokerRefused(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		c.cannotPublish(err)
	}
	return &busy{http.StatusServiceUnavailable, time.Second, "the broker did not take the events"}
}

// lagging reports whether the message's partition is past MaxLag.
func (c *Collector) lagging(m bus.Message) bool {
	lags := c.lags.Load()
	return lags != nil && (*lags)[c.bus.Partition(bus.Events, m.Key)] > c.config.MaxLag
}

// publish returns nil once the messages are durable.
func (c *Collector) publish(ctx context.Context, messages []bus.Message) error {
	if err := c.bus.Publish(ctx, bus.Events, messages...); err != nil {
		return c.brokerRefused(ctx, err)
	}
	c.metrics.accepted.Add(float64(len(messages)))
	for _, m := range messages {
		c.metrics.bytes.Add(float64(len(m.Value)))
	}
	return nil
}

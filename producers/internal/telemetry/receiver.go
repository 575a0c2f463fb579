// Package telemetry turns OpenTelemetry spans and log events into events. It
// receives them over HTTP and gRPC, and reads them from files.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// mostHeld bounds the bytes that wait for their place.
	mostHeld = 64 << 20
	// lastChance is how long a stopping receiver tries to publish what it holds.
	lastChance = 10 * time.Second
)

// ErrBusy makes the exporter send its request again later.
var ErrBusy = errors.New("events cannot be taken now; send them again")

// Config holds the receiver's settings.
type Config struct {
	// Window is how long spans wait for those that happened before them. With 0s, each request is put in order alone.
	Window time.Duration `yaml:"window"`
}

// DefaultConfig returns the settings that apply where the config file is silent.
func DefaultConfig() Config { return Config{Window: 2 * time.Second} }

// Validate names the setting that cannot be used.
func (c Config) Validate() error {
	if c.Window < 0 || c.Window > time.Minute {
		return fmt.Errorf("window is %v, not from 0s to 1m", c.Window)
	}
	return nil
}

// Receiver is the http.Handler of Routes. It does no authentication. gRPC needs a server that speaks HTTP/2.
type Receiver struct {
	// Meter, if set, wraps each request's body once it is inflated. Its reader may fail with ErrBusy.
	Meter func(*http.Request, io.Reader) io.Reader

	config  Config
	tenant  func(*http.Request) string
	publish func(context.Context, []schemas.Event) error
	journal *Journal

	mu     sync.Mutex
	sorter sorter
	// refusing is set while publishing fails, and after the end, so that exporters keep their spans.
	refusing bool
}

// NewReceiver returns a receiver that gives each request's events its tenant. An error of publish means that it should be tried again.
// Without a journal, spans wait out the window in memory.
func NewReceiver(config Config, tenant func(*http.Request) string, publish func(context.Context, []schemas.Event) error, journal *Journal) *Receiver {
	return &Receiver{config: config, tenant: tenant, publish: publish, journal: journal}
}

// take answers before the window has passed. Making the exporter wait would
// hold up its next batch, and with a synchronous exporter the agent itself.
func (r *Receiver) take(request *http.Request, records []record) (unread, error) {
	items := hold(records, r.tenant(request))
	if r.journal != nil && r.journal.Stamp != nil {
		for _, h := range items {
			r.journal.Stamp(request, &h.event)
		}
	}
	r.mu.Lock()
	items, tally := r.sorter.sift(items)
	r.mu.Unlock()
	switch {
	case r.config.Window == 0:
		return tally, r.publishNow(request.Context(), items)
	case r.journal != nil:
		// A session that is known by now is written down with each span, and so outlives this process.
		r.mu.Lock()
		r.sorter.nameSessions(items)
		r.mu.Unlock()
		return tally, r.journal.write(request.Context(), items)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing || r.sorter.size > mostHeld {
		return nil, ErrBusy
	}
	r.sorter.add(items, time.Now())
	return tally, nil
}

func (r *Receiver) publishNow(ctx context.Context, items []*held) error {
	now := time.Now()
	r.mu.Lock()
	r.sorter.add(items, now)
	events := r.sorter.release(now, 0)
	r.mu.Unlock()
	if len(events) == 0 || r.publish(ctx, events) == nil {
		return nil
	}
	// The sorter would take the resend for something that has gone out.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sorter = sorter{}
	return ErrBusy
}

// lag covers the 5 seconds between an SDK's exports, unless the window was made shorter than its default.
func (r *Receiver) lag() time.Duration { return min(2*r.config.Window, 4*time.Second) }

// Run publishes what has waited out the window. When ctx ends it publishes the rest.
func (r *Receiver) Run(ctx context.Context) error {
	if r.journal != nil {
		return r.journal.Bus.Consume(ctx, bus.Spans, bus.SpanSorters, r.sortJournal)
	}
	tick := r.ticker()
	defer tick.Stop()
	var unsent []schemas.Event
	for {
		select {
		case <-ctx.Done():
			return r.drain(ctx, unsent)
		case now := <-tick.C:
			r.mu.Lock()
			if r.refusing = len(unsent) > 0; !r.refusing {
				unsent = r.sorter.release(now.Add(-r.config.Window), r.lag())
			}
			r.mu.Unlock()
			if len(unsent) > 0 && r.publish(ctx, unsent) == nil {
				unsent = nil
			}
		}
	}
}

func (r *Receiver) ticker() *time.Ticker {
	return time.NewTicker(max(r.config.Window/10, 20*time.Millisecond))
}

func (r *Receiver) drain(ctx context.Context, unsent []schemas.Event) error {
	r.mu.Lock()
	r.refusing, unsent = true, append(unsent, r.sorter.release(time.Now(), 0)...)
	r.mu.Unlock()
	if len(unsent) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastChance)
	defer cancel()
	if err := r.publish(ctx, unsent); err != nil {
		return fmt.Errorf("%d events from OpenTelemetry were accepted and could not be published: %w", len(unsent), err)
	}
	return nil
}

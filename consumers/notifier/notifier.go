// Package notifier tells people and other systems of incidents. Each route reads
// the log of incidents for itself, so a dead sink holds up no other.
package notifier

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// Notifier delivers along all routes. Of several processes, one at a time serves each route.
type Notifier struct {
	bus      *bus.Bus
	couriers []*courier
}

// New prepares the routes of a valid config. It connects to no sink.
func New(config Config, b *bus.Bus, metrics prometheus.Registerer, log zerolog.Logger) (*Notifier, error) {
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "chainwatch_notifications_total",
		Help: "Messages that were sent, held for a digest or dropped, and attempts that failed.",
	}, []string{"route", "outcome"})
	n := &Notifier{bus: b}
	for _, route := range config.Routes {
		to, err := newSink(&route, config.Timeout)
		if err != nil {
			return nil, fmt.Errorf("route %s: %w", route.Name, err)
		}
		count := func(outcome string) prometheus.Counter { return outcomes.WithLabelValues(route.Name, outcome) }
		n.couriers = append(n.couriers, &courier{
			config: config, sink: to, started: time.Now(), log: log.With().Str("route", route.Name).Logger(),
			sent: count("sent"), digested: count("digested"), dropped: count("dropped"), failed: count("failed"),
		})
	}
	return n, metrics.Register(outcomes)
}

// Run works until ctx ends. What is not delivered by then is delivered after the next start.
func (n *Notifier) Run(ctx context.Context) error {
	erasures, open := n.bus.AwaitErasures(ctx)
	if !open {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range n.couriers {
		c.erasures = erasures
		group.Go(func() error {
			defer c.sink.client.CloseIdleConnections()
			return n.bus.Consume(ctx, bus.Incidents, "notify-"+c.sink.route.Name, func(work context.Context, claim *bus.Claim) error {
				return c.own(work, ctx.Done(), claim)
			})
		})
	}
	<-ctx.Done()
	return group.Wait()
}

// Test makes one attempt to send a made-up incident along a route, at the least severity that the route takes.
func Test(ctx context.Context, config Config, route Route) error {
	to, err := newSink(&route, config.Timeout)
	if err != nil {
		return err
	}
	defer to.client.CloseIdleConnections()
	alert := schemas.Alert{
		V: schemas.Version, ID: rand.Text(), Time: time.Now().UTC(), Tenant: schemas.DefaultTenant, Session: "test",
		Rule: "test", Severity: route.least(), Title: "Test of the chainwatch route " + route.Name,
		Evidence: schemas.Evidence{Reason: "Someone ran chainwatch notify test. Nothing has happened."},
	}
	if len(route.Tenants) > 0 {
		alert.Tenant = route.Tenants[0]
	}
	update := new(incident.File).Apply(&incident.Input{Alert: &incident.Entry{Alert: alert}})
	route.Rules = nil
	m := messageFor(&route, update, "")
	m.Type, m.URL = tested, link(config.ConsoleURL, "")
	return to.send(ctx, m)
}

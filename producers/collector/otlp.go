package collector

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/producers/internal/telemetry"
	"github.com/chainwatch/chainwatch/producers/otlp"
	"github.com/chainwatch/chainwatch/schemas"
)

type meterKey struct{}

// MountOTLP adds the OTLP routes, under the same tokens, quotas and redaction. The caller runs the receiver.
func (c *Collector) MountOTLP(mux *http.ServeMux, config otlp.Config) *otlp.Receiver {
	receiver := telemetry.NewReceiver(telemetry.Config(config), tenantOf, c.publishConverted, &telemetry.Journal{
		Bus: c.bus, Redact: c.redactUnplaced, Warn: c.cannotPublish,
		Stamp: func(r *http.Request, e *schemas.Event) { stamp(auth.From(r.Context()), e) },
	})
	receiver.Meter = func(r *http.Request, body io.Reader) io.Reader {
		m := r.Context().Value(meterKey{}).(*meter)
		m.body = body
		return m
	}
	for _, route := range otlp.Routes() {
		mux.Handle(route, c.guard(c.admitOTLP(receiver)))
	}
	return (*otlp.Receiver)(receiver)
}

func tenantOf(r *http.Request) string {
	if tenant := auth.From(r.Context()).Tenant; tenant != auth.AnyTenant {
		return tenant
	}
	return schemas.DefaultTenant
}

// admitOTLP applies backpressure at the door, because the receiver answers before its spans become events.
func (c *Collector) admitOTLP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var s *share
		err := errWorkersBehind()
		if lags := c.lags.Load(); lags == nil || slices.Max(*lags) <= c.config.MaxLag {
			s, err = c.quotas.admit(auth.From(r.Context()).Tenant)
		}
		if later, ok := errors.AsType[*busy](err); ok {
			later.setHeader(w)
			auth.Fail(w, later.status, later.reason)
			return
		}
		m := &meter{share: s}
		defer func() {
			s.spend(1, m.read)
			_ = s.hold(0)
		}()
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), meterKey{}, m)))
	})
}

// meter holds a share of memory for what has been read through it.
type meter struct {
	share *share
	body  io.Reader
	read  int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if m.read += int64(n); m.share.hold(requestCost+m.read) != nil {
		return n, otlp.ErrBusy
	}
	return n, err
}

func (c *Collector) publishConverted(ctx context.Context, events []schemas.Event) error {
	refuse := func(err error) {
		c.metrics.refused.Inc()
		c.log.Warn().Err(err).Msg("refused an event from OpenTelemetry")
	}
	// The caller offers the same events again after an error, so these are copies.
	var admitted []schemas.Event
	for _, event := range events {
		if err := admit(auth.Token{Tenant: event.Tenant}, &event); err == nil {
			admitted = append(admitted, event)
		} else {
			refuse(err)
		}
	}
	if _, err := c.place(ctx, admitted, false); err != nil {
		return err
	}
	var messages []bus.Message
	for i := range admitted {
		if message, err := c.seal(&admitted[i]); err == nil {
			messages = append(messages, message)
		} else {
			refuse(err)
		}
	}
	if err := c.publish(ctx, messages); err != nil {
		return err
	}
	for _, event := range events {
		if event.Kind == telemetry.KindUnread {
			count, _ := strconv.Atoi(event.Attrs["count"])
			c.metrics.doubted.Add(float64(count))
			c.log.Warn().Str("tenant", event.Tenant).Int("count", count).Str("shape", event.Text).
				Msg("OpenTelemetry records look like tool activity and were not understood, so nobody judges them")
		}
	}
	return nil
}

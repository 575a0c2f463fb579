package judge

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/chainwatch/chainwatch/internal/model"
)

// tries is how often a request is made that times out or breaks the server. It may be the text that does it.
const tries = 3

// gate keeps the load on the model server within the configured limits.
type gate struct {
	seats   *semaphore.Weighted
	pace    *rate.Limiter
	metrics *metrics
}

func newGate(config Config, m *metrics) *gate {
	return &gate{semaphore.NewWeighted(int64(config.Parallel)), rate.NewLimiter(rate.Limit(config.PerMinute)/60, 1), m}
}

// enter waits for a turn to put one question.
func (g *gate) enter(ctx context.Context) (leave func(), err error) {
	return func() { g.seats.Release(1) }, g.seats.Acquire(ctx, 1)
}

// send makes a request at the permitted pace.
func (g *gate) send(ctx context.Context, kind string, request func() error) (err error) {
	for range tries {
		if err := g.pace.Wait(ctx); err != nil {
			return err
		}
		started := time.Now()
		err = request()
		g.metrics.seconds.WithLabelValues(kind).Observe(time.Since(started).Seconds())
		if err == nil {
			return nil
		}
		g.metrics.failures.Inc()
		var refusal *model.StatusError
		if unavailable(err) || errors.Is(err, model.ErrBadAnswer) || errors.As(err, &refusal) && !refusal.Temporary() {
			break
		}
	}
	return err
}

// unavailable reports whether any other question would have failed too: the server is away, busy or not set up.
func unavailable(err error) bool {
	if refusal := (*model.StatusError)(nil); errors.As(err, &refusal) {
		switch refusal.Code {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests,
			http.StatusNotImplemented, http.StatusBadGateway, http.StatusServiceUnavailable:
			return true
		}
		return false
	}
	var failure *net.OpError
	return errors.As(err, &failure) && failure.Op == "dial"
}

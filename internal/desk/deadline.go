package desk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	// deadline is the longest that a request waits for its answer.
	deadline = 30 * time.Second
	// While a query is under way, ClickHouse is asked for a sign of life after each probeEvery, and has probeTimeout to give it.
	probeEvery   = time.Second
	probeTimeout = 4 * time.Second
)

var (
	errSilent = errors.New("ClickHouse does not answer. Incidents are still opened and delivered")
	errSlow   = fmt.Errorf("there was no answer within %s; ask for less, or try again", deadline)
)

// WithDeadline ends a request's context when it has waited too long.
func WithDeadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeoutCause(r.Context(), deadline, errSlow)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// ask runs queries, and tells a ClickHouse that hangs from one that has much to read.
// It does not wait for them to give up, since the driver ignores the context while it connects.
func ask[T any](ctx context.Context, d *Desk, queries func(context.Context) (T, error)) (none T, _ error) {
	ctx, stop := context.WithTimeoutCause(ctx, deadline, errSlow)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for pause.For(ctx, probeEvery) {
			silence := time.AfterFunc(probeTimeout, func() { cancel(errSilent) })
			_ = d.db.Exec(ctx, "SELECT 1") // Even a refusal is a sign of life.
			silence.Stop()
		}
	}()
	var answer T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			// Off the request's goroutine, a panic would end the process.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			done <- err
		}()
		answer, err = queries(ctx)
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return answer, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

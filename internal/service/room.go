package service

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

var errDiskFull = errors.New("the server's disk is full")

func refuseForRoom(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "5")
	auth.Fail(w, http.StatusServiceUnavailable, errDiskFull.Error())
}

// WaitingForRoom answers for a process that cannot start because its disk is full.
func WaitingForRoom() http.Handler {
	mux := http.NewServeMux()
	full := Health(Check{Name: "disk", Failure: "full", Ask: func(context.Context) error { return errDiskFull }})
	mux.Handle("GET /livez", Health())
	mux.Handle("GET /healthz", full)
	mux.Handle("GET /readyz", full)
	mux.HandleFunc("/", refuseForRoom)
	return mux
}

func (m *Monitor) checkRoom(context.Context) error {
	if m.disk.Measure().Full() {
		return errDiskFull
	}
	return nil
}

// RequireRoom refuses events while the disk is nearly full. What room is left is for those already taken.
func (m *Monitor) RequireRoom(next http.Handler) http.Handler {
	if m.disk == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.checkRoom(r.Context()) != nil {
			m.metrics.noRoom.Inc()
			refuseForRoom(w, r)
			return
		}
		// A long request is published as it is read. Ending its context makes the next publish fail, with a 503.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = &watchedBody{ReadCloser: r.Body, check: func() {
			if m.checkRoom(ctx) != nil {
				cancel()
			}
		}}
		next.ServeHTTP(w, r)
	})
}

// watchedBody calls check after every 64 KiB, which compressed events can unfold to many times that.
type watchedBody struct {
	io.ReadCloser
	check     func()
	unchecked int
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.unchecked += n; b.unchecked >= 64<<10 {
		b.unchecked = 0
		b.check()
	}
	return n, err
}

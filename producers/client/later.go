package client

import (
	"context"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

// later runs one background job at a time, after a delay that a hook does not live to see.
type later struct {
	mu      sync.Mutex
	stopped bool
	// cancel is set while there is a job.
	cancel context.CancelFunc
	job    sync.WaitGroup
}

func (l *later) run(job func(context.Context)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped || l.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.job.Go(func() {
		defer cancel()
		if pause.For(ctx, time.Second) {
			job(ctx)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cancel = nil
	})
}

func (l *later) stop() {
	l.mu.Lock()
	if l.stopped = true; l.cancel != nil {
		l.cancel()
	}
	l.mu.Unlock()
	l.job.Wait()
}

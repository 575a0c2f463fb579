package client

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	longestDeadline = 20 * time.Second
	// Beyond calmChecks at once on a machine, every checksPerDeadline more add one Config.Deadline to the wait.
	calmChecks        = 8
	checksPerDeadline = 16
)

// patience is one Check's deadline. It grows with the checks that wait on this machine, since they share its
// processors. Otherwise a burst of calls would run out of time, and so pass unchecked, with the server in good health.
type patience struct {
	// dir has an empty file for each check that waits, named for its start.
	dir   string
	start time.Time
	base  time.Duration

	mu   sync.Mutex
	peak int
}

// bePatient returns a context that ends at the deadline. The caller must call done.
func (c *Client) bePatient(parent context.Context) (ctx context.Context, p *patience, done func()) {
	p = &patience{dir: filepath.Join(c.cfg.Dir, "checks"), start: time.Now(), base: c.cfg.Deadline}
	own := filepath.Join(p.dir, strconv.FormatInt(p.start.UnixMilli(), 10)+"."+rand.Text()[:8])
	if os.WriteFile(own, nil, 0o600) != nil && os.MkdirAll(p.dir, 0o700) == nil {
		_ = os.WriteFile(own, nil, 0o600) // Without it, the deadline stays as it is set.
	}
	p.look()
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for p.left() > 0 && pause.For(ctx, min(p.left(), p.limit()/4)) {
			p.look()
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, p, func() {
		cancel(nil)
		_ = os.Remove(own)
	}
}

// look counts the checks that wait, and removes the files of those that were killed.
func (p *patience) look() {
	entries, _ := os.ReadDir(p.dir)
	waiting := 0
	for _, entry := range entries {
		start, _, _ := strings.Cut(entry.Name(), ".")
		if at, _ := strconv.ParseInt(start, 10, 64); time.Since(time.UnixMilli(at)).Abs() < longestDeadline {
			waiting++
		} else {
			_ = os.Remove(filepath.Join(p.dir, entry.Name()))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peak = max(p.peak, waiting)
}

func (p *patience) limit() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.base+p.base*time.Duration(max(0, p.peak-calmChecks))/checksPerDeadline, longestDeadline)
}

func (p *patience) left() time.Duration { return p.limit() - time.Since(p.start) }

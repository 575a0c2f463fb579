// Package pause has the waits between two tries.
package pause

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// For waits, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// RetryAfter reads that HTTP header, which holds seconds or a date. Anything else asks for no wait.
func RetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), 0)
	}
	return 0
}

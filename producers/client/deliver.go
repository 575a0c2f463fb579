package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
	"github.com/chainwatch/chainwatch/producers/client/internal/spool"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	batchBytes = 1 << 20
	// batchWindow is how long Run lets events gather before it sends them.
	batchWindow = 50 * time.Millisecond
	// idlePoll is how often Run looks for events that other processes left behind.
	idlePoll       = 5 * time.Second
	attemptTimeout = time.Minute
	firstBackoff   = 200 * time.Millisecond
	maxBackoff     = 15 * time.Second
	maxRetryAfter  = 5 * time.Minute
	sendAttempts   = 8
	// unspooledPatience is how long an agent waits for an event that the disk would not take.
	unspooledPatience = 3 * time.Second

	// kindDropped tells the server that a machine's record has a gap.
	kindDropped schemas.Kind = "dropped"
)

// Flush makes one attempt to deliver all that is spooled, by any process.
func (c *Client) Flush(ctx context.Context) error {
	if _, direct := c.sink.(fileSink); direct {
		return nil
	}
	for _, waiting := range []*spool.Spool{c.unclaimed, c.spool} {
		if err := waiting.Drain(ctx, c.deliverer(ctx)); err != nil {
			return err
		}
	}
	return c.reportDrops(ctx)
}

// flushSession delivers what must come before a session's next event. Trouble with the disk
// is no error here: that event then goes out of order, which is better than not at all.
func (c *Client) flushSession(ctx context.Context, session string) (sendErr error) {
	deliver := func(lines []byte) error {
		sendErr = c.deliverer(ctx)(lines)
		return sendErr
	}
	for _, waiting := range []*spool.Spool{c.unclaimed, c.spool} {
		switch err := waiting.DrainSession(ctx, session, deliver); {
		case err == nil:
		case sendErr != nil || ctx.Err() != nil:
			return err
		default:
			c.cfg.Warn(fmt.Errorf("an event may overtake those in the spool: %w", err))
		}
	}
	return nil
}

// sendUnspooled is the only chance of lines that the disk would not take.
func (c *Client) sendUnspooled(session string, lines []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), unspooledPatience)
	defer cancel()
	earlier, cancelEarlier := context.WithTimeout(ctx, unspooledPatience/2)
	defer cancelEarlier()
	_ = c.flushSession(earlier, session) // Those lines are safe where they are.
	if err := c.deliverer(ctx)(lines); err != nil {
		return err
	}
	_ = c.reportDrops(ctx) // The next delivery tries again.
	return nil
}

func (c *Client) deliverer(ctx context.Context) func(lines []byte) error {
	return func(lines []byte) error {
		receipt, err := c.attempt(ctx, lines)
		if err == nil {
			c.noteRefusals(receipt.Refused)
		}
		return err
	}
}

// pending reports whether Flush has anything to do.
func (c *Client) pending() bool {
	if _, direct := c.sink.(fileSink); direct {
		return false
	}
	return c.spool.Waiting() || c.unclaimed.Waiting() || c.spool.Counts().Unreported > 0
}

func (c *Client) attempt(ctx context.Context, lines []byte) (schemas.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return c.sink.send(ctx, lines)
}

func (c *Client) noteRefusals(refused []schemas.Refusal) {
	if len(refused) == 0 {
		return
	}
	err := c.spool.Count(spool.Refused, int64(len(refused)))
	c.cfg.Warn(errors.Join(fmt.Errorf("%d events were refused, the first because: %s", len(refused), refused[0].Error), err))
}

func (c *Client) reportDrops(ctx context.Context) error {
	return c.spool.ReportDrops(func(id string, count int64) error {
		host, _ := os.Hostname()
		line, err := c.encode(&schemas.Event{
			Session: "emitter-" + host, Kind: kindDropped, Host: host, ID: "dropped-" + id,
			Attrs: map[string]string{"count": strconv.FormatInt(count, 10)},
		})
		if err == nil {
			_, err = c.attempt(ctx, line)
		}
		return err
	})
}

// Run delivers the spool in batches, retrying with backoff, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	for c.flushPatiently(ctx) {
		select {
		case <-ctx.Done():
		case <-c.wake:
			pause.For(ctx, batchWindow)
		case <-time.After(idlePoll):
		}
	}
}

// flushPatiently retries until the spool is empty, and returns false if ctx ended first.
func (c *Client) flushPatiently(ctx context.Context) bool {
	for failures := 0; ctx.Err() == nil; failures++ {
		if !c.pending() {
			return true
		}
		err := c.Flush(ctx)
		if err == nil {
			return true
		}
		if failures == 0 && ctx.Err() == nil {
			c.cfg.Warn(fmt.Errorf("keeping events in the spool and retrying: %w", err))
		}
		pause.For(ctx, backoff(failures, err))
	}
	return false
}

// Courier delivers the spool on behalf of processes too short-lived to do so,
// and returns once it has stayed empty for linger. A spool has one courier at
// a time: where there is one already, Courier returns at once.
func (c *Client) Courier(ctx context.Context, linger time.Duration) error {
	// A writer that saw this courier just before it left counts on it, so it looks again after leaving.
	for c.pending() && ctx.Err() == nil {
		unlock, err := sharedfile.TryLock(c.courierLock())
		if unlock == nil {
			return err
		}
		for busy := time.Now(); time.Since(busy) <= linger && ctx.Err() == nil; pause.For(ctx, 2*batchWindow) {
			if c.pending() {
				c.flushPatiently(ctx)
				busy = time.Now()
			}
		}
		unlock()
	}
	return ctx.Err()
}

// courierLock depends on the credentials, so that a courier with a revoked token does not keep out one with its successor.
// Its name is not the first release's, whose courier does not see the sessions' queues.
func (c *Client) courierLock() string {
	return c.spool.Path("courier2-" + digest(c.cfg.token(), c.cfg.CAFile, c.cfg.HTTPProxy) + ".lock")
}

// NeedsCourier reports whether events are waiting with no Courier to deliver them.
func (c *Client) NeedsCourier() bool {
	if !c.pending() {
		return false
	}
	unlock, _ := sharedfile.TryLock(c.courierLock())
	if unlock != nil {
		unlock()
	}
	return unlock != nil
}

// Send delivers events in order, in batches, without the spool. It retries for
// about half a minute, and stops at the first batch that still fails. The receipt
// covers what was sent by then; the Line of a refusal counts events from 1.
func (c *Client) Send(ctx context.Context, events []schemas.Event) (schemas.Receipt, error) {
	var total schemas.Receipt
	var batch []byte
	var positions []int
	for i, event := range events {
		if line, err := c.encode(&event); err != nil {
			total.Refused = append(total.Refused, schemas.Refusal{Line: i + 1, Error: err.Error()})
		} else {
			batch, positions = append(batch, line...), append(positions, i+1)
		}
		if len(batch) == 0 || len(batch) < batchBytes && i < len(events)-1 {
			continue
		}
		receipt, err := c.sendPatiently(ctx, batch)
		if err != nil {
			return total, err
		}
		total.Accepted += receipt.Accepted
		position := func(line int) int { return positions[min(max(line, 1), len(positions))-1] }
		total.Refused = appendMoved(total.Refused, receipt.Refused, position)
		total.NotUnderstood = appendMoved(total.NotUnderstood, receipt.NotUnderstood, position)
		total.Diverted = appendMoved(total.Diverted, receipt.Diverted, position)
		batch, positions = nil, nil
	}
	return total, nil
}

// appendMoved adds the notes on one batch to those on a whole, whose lines are numbered otherwise.
func appendMoved(whole, batch []schemas.Refusal, position func(line int) int) []schemas.Refusal {
	for _, note := range batch {
		note.Line = position(note.Line)
		whole = append(whole, note)
	}
	return whole
}

func (c *Client) sendPatiently(ctx context.Context, lines []byte) (schemas.Receipt, error) {
	_, isFile := c.sink.(fileSink)
	for failures := 0; ; failures++ {
		receipt, err := c.attempt(ctx, lines)
		status, answered := errors.AsType[*statusError](err)
		if err == nil || isFile || answered && !status.passing() || failures+1 == sendAttempts {
			return receipt, err
		}
		if !pause.For(ctx, backoff(failures, err)) {
			return receipt, err
		}
	}
}

// backoff doubles with each failure. Its jitter keeps a fleet from returning all at once.
func backoff(failures int, err error) time.Duration {
	wait := min(firstBackoff<<min(failures, 10), maxBackoff)
	wait = wait/2 + rand.N(wait/2)
	if status, ok := errors.AsType[*statusError](err); ok {
		wait += min(status.retryAfter, maxRetryAfter)
	}
	return wait
}

func countLines(lines []byte) int { return bytes.Count(lines, []byte{'\n'}) }

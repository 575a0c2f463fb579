// Package client sends agents' events to chainwatch.
//
// Emit and Check redact an event and put it in a spool on disk, which any number
// of processes may share, and Run or Flush deliver each session in order. Send
// skips the spool, for events that are already kept somewhere else.
// Delivery is at least once; the server drops repeats by event id.
package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/producers/client/internal/spool"
	"github.com/chainwatch/chainwatch/schemas"
)

// ErrSpoolFull is returned for an event that was dropped, and counted, for lack of room.
var ErrSpoolFull = spool.ErrFull

// sink is a destination for event lines.
type sink interface {
	// send returns no error once every line is either durable or listed as refused.
	send(ctx context.Context, lines []byte) (schemas.Receipt, error)
	close() error
}

// Client is safe for concurrent use.
type Client struct {
	cfg   Config
	sink  sink
	spool *spool.Spool
	// unclaimed holds the events from before there was a token.
	unclaimed *spool.Spool
	redactor  func() *redact.Redactor
	wake      chan struct{}
	// unspooled warns once that the disk takes no events.
	unspooled sync.Once
	later     later
	policy    *lastPolicy
}

// New checks cfg and returns a client. It connects only when there is something to deliver.
func New(cfg Config) (*Client, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.Warn == nil {
		cfg.Warn = func(error) {}
	}
	// Each URL and tenant has its own spool, so that events go only where they were meant to.
	spoolOf := func(tenantKey string) *spool.Spool {
		return spool.New(filepath.Join(cfg.Dir, "spool", digest(cfg.Destination(), tenantKey)), cfg.SpoolBytes)
	}
	c := &Client{cfg: cfg, spool: spoolOf(cfg.tenantKey()), unclaimed: spoolOf(""), wake: make(chan struct{}, 1), policy: newLastPolicy(cfg)}
	c.redactor = sync.OnceValue(func() *redact.Redactor { return redact.New(redactionKey(cfg)) })
	var err error
	switch cfg.scheme() {
	case "file":
		c.sink = fileSink(cfg.file())
	case "http", "https":
		c.sink, err = newCollector(cfg, c.followPolicy)
	default:
		broker := &busSink{}
		broker.config, err = cfg.busConfig()
		c.sink = broker
	}
	if err != nil {
		return nil, err
	}
	if cfg.scheme() != "file" {
		c.spool.PrepareCounts()
	}
	return c, nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}

// Emit spools an event. It fills in a missing id and time. A file destination is written at once.
//
// It waits for the network only when the disk will not take the event, which then goes straight
// to the destination. If that fails too, the event is lost and counted.
func (c *Client) Emit(event schemas.Event) error {
	line, err := c.encode(&event)
	if err != nil {
		return err
	}
	return c.keep(event.Session, line)
}

func (c *Client) keep(session string, lines []byte) error {
	if file, ok := c.sink.(fileSink); ok {
		return file.append(lines)
	}
	err := c.spool.Append(session, lines)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrSpoolFull) {
		sendErr := c.sendUnspooled(session, lines)
		if sendErr == nil {
			c.unspooled.Do(func() {
				c.cfg.Warn(fmt.Errorf("sending events without the spool, so an outage would lose them: %w", err))
			})
			return nil
		}
		err = fmt.Errorf("an event could be neither spooled (%w) nor sent (%w)", err, sendErr)
	}
	if countErr := c.spool.Count(spool.Dropped, int64(countLines(lines))); countErr != nil {
		return fmt.Errorf("%w, and its loss could not be counted: %w", err, countErr)
	}
	return fmt.Errorf("%w: %d events dropped so far", err, c.spool.Counts().Dropped)
}

// Status describes a client's spool.
type Status struct {
	// Dir is the spool's folder.
	Dir string
	// WaitingBytes is the size of the events that are not delivered yet.
	WaitingBytes int64
	// ElsewhereBytes is the same for the spools of other URLs and tenants in Config.Dir.
	ElsewhereBytes int64
	// Dropped counts the events that found the spool full, or that neither the disk nor the destination took.
	Dropped int64
	// Refused counts the spooled events that the destination would not take.
	Refused int64
}

// Status reports on the spool, for all the processes that share it.
func (c *Client) Status() Status {
	counts := c.spool.Counts()
	status := Status{Dir: c.spool.Path(""), Dropped: counts.Dropped, Refused: counts.Refused}
	all, _ := os.ReadDir(filepath.Join(c.cfg.Dir, "spool")) // There is none before the first event.
	for _, entry := range all {
		switch one := spool.New(filepath.Join(c.cfg.Dir, "spool", entry.Name()), 0); one.Path("") {
		case c.spool.Path(""), c.unclaimed.Path(""):
			status.WaitingBytes += one.Size()
		default:
			status.ElsewhereBytes += one.Size()
		}
	}
	return status
}

// Close releases connections. What is spooled stays there for the next client; call Flush first to deliver it.
func (c *Client) Close() error {
	c.later.stop()
	return c.sink.close()
}

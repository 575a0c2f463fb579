package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

// mostLocks bounds the queues in one delivery, each of which holds a file open.
const mostLocks = 64

// Drain hands deliver all that was appended before the call, each session's lines in order.
// It stops at the first failure and keeps those lines.
func (s *Spool) Drain(ctx context.Context, deliver func(lines []byte) error) error {
	if err := s.drain(ctx, []queue{s.common()}, deliver); err != nil {
		return err
	}
	for queues := range slices.Chunk(s.sessions(), mostLocks) {
		if err := s.drain(ctx, queues, deliver); err != nil {
			return err
		}
		s.removeEmpty(queues)
	}
	return nil
}

// DrainSession is Drain for one session. It waits for another reader only while that one has this session's lines in hand.
func (s *Spool) DrainSession(ctx context.Context, session string, deliver func(lines []byte) error) error {
	if err := s.drain(ctx, []queue{s.common()}, deliver); err != nil {
		return err
	}
	return s.drain(ctx, []queue{s.queueOf(session)}, deliver)
}

func (s *Spool) drain(ctx context.Context, queues []queue, deliver func([]byte) error) error {
	queues = slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return q.size() == 0 })
	unsealed := slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return fileSize(q.open()) == 0 })
	// The backlog goes first, so that retries during an outage do not seal a tiny segment each.
	if err := drainSealed(ctx, queues, deliver); err != nil || len(unsealed) == 0 {
		return err
	}
	err := s.locked(func() (err error) {
		for _, q := range unsealed {
			err = errors.Join(err, q.seal())
		}
		return err
	})
	if err != nil {
		return err
	}
	return drainSealed(ctx, unsealed, deliver)
}

// backlog is what a reader needs to see delivered, by itself or by another.
type backlog struct {
	queue    queue
	segments []string
}

func (b backlog) delivered() bool {
	if len(b.segments) == 0 {
		return true
	}
	_, err := os.Stat(b.segments[len(b.segments)-1])
	return errors.Is(err, fs.ErrNotExist)
}

// drainSealed returns once the segments that are sealed now are gone. Readers do not line up for a lock: one delivers for all.
func drainSealed(ctx context.Context, queues []queue, deliver func([]byte) error) error {
	var left []backlog
	for _, q := range queues {
		segments, err := q.sealed()
		if err != nil {
			return err
		}
		left = append(left, backlog{q, segments})
	}
	for start := time.Now(); ; {
		if left = slices.DeleteFunc(left, backlog.delivered); len(left) == 0 {
			return nil
		}
		switch sent, err := deliverBatch(left, deliver); {
		case err != nil:
			return err
		case sent:
		// The longer it takes, the busier the machine, and the less it can spare for looking.
		case !pause.For(ctx, min(time.Millisecond+time.Since(start)/4, 250*time.Millisecond)):
			return fmt.Errorf("waiting for another process to deliver %s: %w", left[0].queue, context.Cause(ctx))
		}
	}
}

// deliverBatch delivers the oldest segments of those queues that no other reader has in hand.
func deliverBatch(left []backlog, deliver func([]byte) error) (sent bool, err error) {
	var lines []byte
	var taken []string
	for _, b := range left {
		if len(lines) >= segmentBytes {
			break
		}
		unlock, err := sharedfile.TryLock(b.queue.readLock())
		if unlock != nil {
			defer unlock()
		} else if err == nil {
			continue
		} // A lock that a full disk has no room for is done without.
		segments, err := b.queue.sealed()
		if err != nil {
			return false, err
		}
		for _, path := range segments {
			if len(lines) > 0 && int64(len(lines))+fileSize(path) > segmentBytes {
				break
			}
			segment, err := os.ReadFile(path)
			if unlessGone(err) != nil {
				return false, err
			}
			if lines, taken = append(lines, segment...), append(taken, path); len(lines) > 0 && lines[len(lines)-1] != '\n' {
				lines = append(lines, '\n')
			}
		}
	}
	if len(lines) > 0 {
		if err := deliver(lines); err != nil {
			return false, err
		}
	}
	for _, path := range taken {
		if err := unlessGone(os.Remove(path)); err != nil {
			return false, err
		}
	}
	return len(taken) > 0, nil
}

// removeEmpty keeps the list of queues short. What it cannot remove does no harm.
func (s *Spool) removeEmpty(queues []queue) {
	_ = s.locked(func() error {
		for _, q := range queues {
			if sealed, err := q.sealed(); err == nil && len(sealed) == 0 && fileSize(q.open()) == 0 {
				_ = os.RemoveAll(string(q))
			}
		}
		return nil
	})
}

package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	js "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// member is one process in a group. It writes a cell for itself and one for
// each partition that it holds, and these expire unless it keeps writing them.
// Each member counts the others, gives up what is over its share, and takes
// free partitions up to it. Leases only spread the work: commits do the fencing.
type member struct {
	*client
	log   broker.Log
	group string
	id    string
	own   func(broker.Lease)
	// prefix starts the subjects of the group's cells.
	prefix string
	leases js.Stream
	held   map[int]*holding
	owners sync.WaitGroup
}

type holding struct {
	revision uint64
	renewed  time.Time
	revoke   context.CancelFunc
	revoked  context.Context
	done     chan struct{}
	released bool
}

func (c *client) Join(ctx context.Context, log broker.Log, group string, own func(broker.Lease)) error {
	m := &member{
		client: c, log: log, group: group, id: rand.Text(), own: own, held: map[int]*holding{},
		prefix: fmt.Sprintf("%s.leases.%s.%s.", c.Prefix, log.Name, group),
	}
	// Leases are renewed while the owners drain, so steps outlive ctx.
	step := func(leaving bool) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Timeout/2)
		defer cancel()
		ctx, stop := c.whileConnected(ctx)
		defer stop()
		return m.step(ctx, leaving)
	}
	for failing := false; ctx.Err() == nil; pause.For(ctx, c.Timeout/10) {
		err := step(false)
		if err != nil && !failing {
			c.Log.Warn().Err(err).Str("group", group).Msg("cannot reach the group")
		}
		failing = err != nil
	}
	for _, h := range m.held {
		h.revoke()
	}
	drained := make(chan struct{})
	go func() { m.owners.Wait(); close(drained) }()
	for {
		select {
		case <-drained:
			_ = step(true) // What is not released expires.
			return nil
		case <-time.After(c.Timeout / 10):
			_ = step(true)
		}
	}
}

func (m *member) step(ctx context.Context, leaving bool) (err error) {
	defer func() {
		// A slow broker is not given more to do.
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			m.leases = nil
		}
		for _, h := range m.held {
			if time.Since(h.renewed) > m.Timeout {
				h.revoke()
			}
		}
	}()
	if m.leases == nil {
		if err := m.prepare(ctx); err != nil {
			return err
		}
	}
	if err := m.renew(ctx); err != nil {
		return err
	}
	self := m.prefix + "member." + m.id
	if leaving {
		return m.leases.Purge(ctx, js.WithPurgeSubject(self))
	}
	if _, err := m.js.Publish(ctx, self, nil); err != nil {
		return explain(ctx, err)
	}
	info, err := m.leases.Info(ctx, js.WithSubjectFilter(m.prefix+">"))
	if err != nil {
		return explain(ctx, err)
	}
	return m.balance(ctx, self, info.State.Subjects)
}

// prepare makes the group's streams. Leases are in memory, so that a restarted
// embedded server does not wait for those of the process that died with it.
func (m *member) prepare(ctx context.Context) error {
	leases := m.cellStream("leases")
	leases.Storage, leases.MaxAge = js.MemoryStorage, m.Timeout
	if err := errors.Join(m.ensureCells(ctx, leases), m.ensureCells(ctx, m.cellStream("commits"))); err != nil {
		return err
	}
	stream, err := m.stream(ctx, leases.Name)
	if err == nil {
		m.leases = stream
	}
	return err
}

func (m *member) leaseSubject(partition int) string {
	return m.prefix + "lease." + strconv.Itoa(partition)
}

// renew keeps the leases whose owners still run, and releases the others. They go together, so that
// a step takes as long with many partitions as with one.
func (m *member) renew(ctx context.Context) error {
	var all errgroup.Group
	for p, h := range m.held {
		select {
		case <-h.done:
			all.Go(func() error { return m.release(ctx, p, h) })
		default:
			if time.Since(h.renewed) >= m.Timeout/5 {
				all.Go(func() error { return m.extend(ctx, p, h) })
			}
		}
	}
	err := all.Wait()
	maps.DeleteFunc(m.held, func(_ int, h *holding) bool { return h.released })
	return err
}

func (m *member) release(ctx context.Context, partition int, h *holding) error {
	value, revision, err := m.readCell(ctx, m.leases, m.leaseSubject(partition))
	// Only up to our own write: a newer lease belongs to someone else.
	if h.released = err == nil; string(value) == m.id {
		_ = m.leases.DeleteMsg(ctx, revision)
	}
	return err
}

func (m *member) extend(ctx context.Context, partition int, h *holding) error {
	now := time.Now()
	revision, err := m.swapCell(ctx, m.leaseSubject(partition), []byte(m.id), h.revision)
	if errors.Is(err, errConflict) {
		// The lease is still ours if only an acknowledgement was lost.
		var value []byte
		if value, revision, err = m.readCell(ctx, m.leases, m.leaseSubject(partition)); err == nil && string(value) != m.id {
			h.revoke()
			return nil
		}
	}
	if err == nil {
		h.revision, h.renewed = revision, now
	}
	return err
}

func (m *member) balance(ctx context.Context, self string, cells map[string]uint64) error {
	members, before := 0, 0
	for subject := range cells {
		if strings.HasPrefix(subject, m.prefix+"member.") {
			if members++; subject < self {
				before++
			}
		}
	}
	members = max(members, 1)
	room := m.log.Partitions / members
	if before < m.log.Partitions%members {
		room++
	}
	for _, p := range slices.Sorted(maps.Keys(m.held)) {
		if h := m.held[p]; h.revoked.Err() == nil {
			if room--; room < 0 {
				h.revoke()
			}
		}
	}
	for p := 0; p < m.log.Partitions && room > 0; p++ {
		if cells[m.leaseSubject(p)] > 0 || m.held[p] != nil {
			continue
		}
		if err := m.take(ctx, p); err == nil {
			room--
		} else if !errors.Is(err, errConflict) {
			return err
		}
	}
	return nil
}

func (m *member) take(ctx context.Context, partition int) error {
	h := &holding{renewed: time.Now(), done: make(chan struct{})}
	var err error
	if h.revision, err = m.swapCell(ctx, m.leaseSubject(partition), []byte(m.id), 0); err != nil {
		return err
	}
	h.revoked, h.revoke = context.WithCancel(context.Background())
	m.held[partition] = h
	m.owners.Go(func() {
		defer close(h.done)
		defer h.revoke()
		// Fencing takes several requests. Within a step, they would leave a slow broker no time for the last partitions.
		ctx, cancel := m.whileConnected(h.revoked)
		lease, err := m.fence(ctx, m.log, m.group, partition)
		if cancel(); err != nil {
			m.Log.Warn().Err(err).Str("group", m.group).Int("partition", partition).Msg("cannot take the partition")
			return
		}
		lease.Revoked = h.revoked.Done()
		m.own(lease)
	})
	return nil
}

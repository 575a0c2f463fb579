// Package scan runs the detectors over files, in one process and with no
// service. It uses every core, and its output does not depend on their number.
package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	batchBytes = 128 << 10
	// bytesInFlight is how far reading runs ahead of reporting. It must span
	// several long sessions, or the cores wait for one of them.
	bytesInFlight = 16 << 20
	// itemOverhead is the memory of an event and its finding, without content.
	itemOverhead = 1 << 10
	// defaultMemory is the estimated size of the sessions that stay in memory at first.
	defaultMemory = 16 << 20
)

var errDropped = errors.New("dropped by Prepare")

// Stage sees each redacted event with its finding, one at a time and in the order of the input.
// It may change the finding for the stages after it.
type Stage func(ctx context.Context, event *schemas.Event, finding *schemas.Finding) error

// Scanner is one run over some files.
type Scanner struct {
	Files  eventfile.Files
	Engine *detectors.Engine
	// Key is the redactor's.
	Key []byte
	// Prepare, if set, may change an event before detection, and says whether to keep it. Calls overlap.
	Prepare func(*schemas.Event) bool
	// Fleet also runs the detectors that look across a tenant's sessions.
	Fleet bool
	// Stages follow the detectors: first whatever adds alerts, such as a model, and then the reports.
	Stages []Stage
	// Problem is told of each line or file that could not be read. The scan goes on.
	Problem func(error)

	// memory replaces defaultMemory in tests.
	memory int
}

// Summary counts what a scan saw.
type Summary struct {
	Sessions, Events, Calls int
	// Repeats are events whose id their session had already shown.
	Repeats int
	// Unknown counts the events of kinds that no detector reads, and UnknownKind is the first such kind.
	Unknown     int
	UnknownKind schemas.Kind
	// Problems are unreadable lines and files. Skipped are files in folders that hold something else.
	Problems, Skipped int
	Alerts            map[schemas.Severity]int
	// notUnderstood counts the Problems that are sound JSON and look like tool activity.
	notUnderstood int
}

// batch is a stretch of the input on its way through parsing, detection and the stages.
type batch struct {
	items   []eventfile.Item
	entries []entry
	size    int
	parsed  chan struct{}
	// observed gets a value from each shard that is done with the batch.
	observed chan struct{}
}

type entry struct {
	event   schemas.Event
	finding schemas.Finding
	clues   detectors.Clues
	// doubt is a problem that does not keep the event from being scanned.
	err, doubt error
	shard      int
	// opens marks a session's first event.
	opens bool
}

// Run scans the files. After an error, the summary covers what was done.
func (s Scanner) Run(ctx context.Context) (Summary, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel(nil)

	// Every queue gets every batch. Sessions are spread over more shards than
	// cores, so that a busy shard leaves no core idle.
	cores := runtime.GOMAXPROCS(0)
	shards := min(4*cores, 64)
	queues := make([]chan *batch, shards+2)
	for i := range queues {
		queues[i] = make(chan *batch, 2*bytesInFlight/batchBytes)
	}
	toParse, toReport := queues[shards], queues[shards+1]
	for range cores {
		running.Go(func() {
			for b := range receive(ctx, toParse) {
				b.parse(shards, s.Prepare)
			}
		})
	}
	redactor, started := redact.New(s.Key), time.Now()
	for i := range shards {
		shard := shard{i, s.Engine, s.Fleet, redactor, started, newCache[session](cmp.Or(s.memory, defaultMemory) / shards)}
		running.Go(func() {
			if err := shard.run(ctx, queues[i]); err != nil {
				cancel(err)
			}
		})
	}
	inFlight := semaphore.NewWeighted(bytesInFlight)
	// Run does not wait for the reader, which a silent standard input can block for ever.
	go s.read(ctx, inFlight, queues, shards)

	summary, fleet := Summary{Alerts: map[schemas.Severity]int{}}, s.Engine.NewFleet()
	for b := range receive(ctx, toReport) {
		for range shards {
			if !wait(ctx, b.observed) {
				return summary, context.Cause(ctx)
			}
		}
		for i := range b.entries {
			if err := s.report(ctx, fleet, &b.entries[i], &summary); err != nil {
				return summary, err
			}
		}
		inFlight.Release(b.weight())
	}
	if err := s.passLate(ctx, fleet.End(), &summary); err != nil {
		return summary, err
	}
	if ctx.Err() == nil && summary.Events+summary.Problems == 0 && summary.Skipped > 0 {
		return summary, fmt.Errorf("found no events or transcripts in %s", incident.Count(summary.Skipped, "file"))
	}
	return summary, context.Cause(ctx)
}

func (s Scanner) read(ctx context.Context, inFlight *semaphore.Weighted, queues []chan *batch, shards int) {
	b := &batch{}
	send := func() bool {
		b.parsed, b.observed = make(chan struct{}), make(chan struct{}, shards)
		if inFlight.Acquire(ctx, b.weight()) != nil {
			return false
		}
		for _, queue := range queues {
			select {
			case queue <- b:
			case <-ctx.Done():
				return false
			}
		}
		b = &batch{}
		return true
	}
	for item := range s.Files.All {
		item.Data = bytes.Clone(item.Data)
		b.items, b.size = append(b.items, item), b.size+item.Size()+itemOverhead
		if (b.size >= batchBytes || item.Last) && !send() {
			return
		}
	}
	if send() {
		for _, queue := range queues {
			close(queue)
		}
	}
}

func (b *batch) weight() int64 { return int64(min(b.size, bytesInFlight)) }

func (b *batch) parse(shards int, prepare func(*schemas.Event) bool) {
	b.entries = make([]entry, len(b.items))
	for i := range b.entries {
		e := &b.entries[i]
		if e.event, e.err = b.items[i].Event(); e.err == nil && prepare != nil && !prepare(&e.event) {
			e.err = errDropped
		} else if e.err == nil {
			e.doubt = b.items[i].Doubt(&e.event)
		}
		e.shard = int(xxh3.HashString(e.event.Session) % uint64(shards))
		b.items[i].Data = nil
	}
	close(b.parsed)
}

func (s Scanner) report(ctx context.Context, fleet detectors.Fleet, e *entry, summary *Summary) error {
	switch {
	case errors.Is(e.err, errDropped):
		return nil
	case errors.Is(e.err, eventfile.ErrSkipped):
		summary.Skipped++
		return nil
	case e.err != nil:
		s.problem(e.err, summary)
		return nil
	case e.finding.Repeat:
		summary.Repeats++
		return nil
	case e.doubt != nil:
		s.problem(e.doubt, summary)
	}
	// The fleet takes events here, in the order of the input, so that what it knows does not depend on the cores' pace.
	fleet.Excuse(&e.clues, &e.finding)
	var late []schemas.Alert
	for _, alert := range fleet.Take(&e.clues) {
		if alert.Session == e.event.Session && alert.EventID == e.event.ID {
			e.finding.Alerts = append(e.finding.Alerts, alert)
		} else {
			late = append(late, alert)
		}
	}
	if err := s.pass(ctx, &e.event, &e.finding, summary); err != nil {
		return err
	}
	summary.Events++
	if e.opens {
		summary.Sessions++
	}
	switch kind := e.event.Kind; kind {
	case schemas.KindCall:
		summary.Calls++
	case schemas.KindPrompt, schemas.KindResult, schemas.KindTools, schemas.KindReply, schemas.KindEnd:
	default:
		summary.Unknown, summary.UnknownKind = summary.Unknown+1, cmp.Or(summary.UnknownKind, kind)
	}
	return s.passLate(ctx, late, summary)
}

func (s Scanner) problem(err error, summary *Summary) {
	if summary.Problems++; errors.Is(err, eventfile.ErrNotUnderstood) {
		summary.notUnderstood++
	}
	s.Problem(err)
}

// receive yields a queue's batches until it is closed or the scan has ended.
func receive(ctx context.Context, queue <-chan *batch) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for {
			select {
			case b, ok := <-queue:
				if !ok || !yield(b) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func wait(ctx context.Context, signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-ctx.Done():
		return false
	}
}

// Package eraser carries out erasures. See docs/privacy.md.
//
// A request waits on a log of its own, so one process at a time works on it, and another goes on after a crash.
// The eraser finds the sessions, puts the erasure in force, has the stages clear their saved states, and deletes from ClickHouse.
package eraser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// requests holds an erasure.Request under the id of its report.
const requests = bus.Topic("erasures-single")

// stageWait bounds each wait for the stages, so that one which is down holds up no deletion.
const stageWait = time.Minute

// contentTopics lists the logs that may hold what a person wrote, or their name.
func contentTopics() []bus.Topic {
	return []bus.Topic{bus.Events, bus.Findings, bus.Spans, bus.Sightings, bus.Indicators, bus.Single("replays"), bus.Cases, bus.Incidents, requests}
}

// BusExpires returns when the broker will have dropped all that its logs hold now. It is zero if it never does.
func BusExpires(ctx context.Context, b *bus.Bus) (time.Time, error) {
	kept, err := b.KeptFor(ctx, contentTopics()...)
	if err != nil || kept == 0 {
		return time.Time{}, err
	}
	return time.Now().UTC().Add(kept + time.Minute).Truncate(time.Minute), nil
}

// Submit queues a request under its report.
func Submit(ctx context.Context, b *bus.Bus, list *bus.Erasures, request erasure.Request, report erasure.Report) error {
	if err := list.PutReport(ctx, report); err != nil {
		return err
	}
	value, _ := json.Marshal(request)
	return b.Publish(ctx, requests, bus.Message{Key: report.ID, Value: value})
}

// Eraser is one process's share of the work.
type Eraser struct {
	Bus *bus.Bus
	DB  *clickhouse.DB
	Log zerolog.Logger
	// Stages are the consumers before ClickHouse, in the order that data flows, and Store is the group that writes to it.
	Stages []bus.Group
	Store  string
}

// Run works until ctx ends.
func (e Eraser) Run(ctx context.Context) error {
	list, open := e.Bus.AwaitErasures(ctx)
	if !open {
		return nil
	}
	return e.Bus.Consume(ctx, requests, "eraser", func(work context.Context, claim *bus.Claim) error {
		return claim.Each(work, func(records []bus.Record) error {
			if err := list.Sync(work); err != nil {
				return err
			}
			j := job{Eraser: e, list: list, moves: func() { claim.Hold(&records[0]) }}
			var found bool
			if j.report, found = list.Report(records[0].Key); !found || json.Unmarshal(records[0].Value, &j.request) != nil {
				return claim.Reject(work, records[0], "this is no request for an erasure that is known")
			}
			return j.finish(work)
		})
	})
}

type job struct {
	Eraser
	list    *bus.Erasures
	request erasure.Request
	report  erasure.Report
	// moves shows the watch for stalls that the work goes on.
	moves func()
}

// patiently runs a step, whose mutations may take hours. Its waits have their own limits, so it is no stall until it has failed.
func (j *job) patiently(ctx context.Context, step func(context.Context, *erasure.Report) error, report *erasure.Report) error {
	running, stop := context.WithCancel(ctx)
	var beats sync.WaitGroup
	defer beats.Wait()
	defer stop()
	if j.report.Problem == "" {
		beats.Go(func() {
			for pause.For(running, time.Second) {
				j.moves()
			}
		})
	}
	return step(ctx, report)
}

// finish tries until the erasure is done or ctx ends.
func (j *job) finish(ctx context.Context) error {
	for wait := time.Second; j.report.State != erasure.Done; wait = min(2*wait, time.Minute) {
		step := j.remove
		if j.report.State == erasure.Waiting {
			step = j.begin
		}
		report := j.report
		report.Problem = ""
		err := j.patiently(ctx, step, &report)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			j.Log.Warn().Err(err).Str("erasure", report.ID).Msg("an erasure failed, and is tried again")
			report, report.Problem = j.report, textcut.Clip(err.Error(), 300)
		}
		if err := j.list.PutReport(ctx, report); err != nil {
			return err
		}
		if j.report = report; err != nil && !pause.For(ctx, wait) {
			return ctx.Err()
		}
	}
	return nil
}

// begin finds what the request covers, and puts that in force.
func (j *job) begin(ctx context.Context, report *erasure.Report) error {
	// What is still on its way would be neither counted nor paged, and its sessions would not be found.
	if _, err := j.awaitStages(ctx); err != nil {
		return err
	}
	if err := j.awaitStore(ctx); err != nil {
		return err
	}
	plan, err := j.DB.PlanErasure(ctx, j.request, time.Now())
	if err != nil {
		return err
	}
	// The time is taken last. A running session's state could otherwise bring its earlier content into alerts that are kept.
	plan.Before = time.Now().UTC()
	if err := j.list.Add(ctx, report.ID, plan.Erasure); err != nil {
		return err
	}
	notice := bus.ErasureNotice(report.Tenant, report.ID)
	var forget []bus.Message
	for _, session := range plan.Names {
		event := schemas.Event{V: schemas.Version, Tenant: report.Tenant, Session: session, Kind: erasure.Kind}
		forget = append(forget, bus.Message{Key: bus.SessionKey(report.Tenant, session), Value: event.AppendJSON(nil)})
	}
	// The notice comes last, since its checkpoint then saves the rest.
	err = j.Bus.Publish(ctx, bus.Events, append(forget, notice)...)
	for _, topic := range []bus.Topic{bus.Sightings, bus.Indicators, bus.Single("replays"), bus.Cases} {
		err = errors.Join(err, j.Bus.Publish(ctx, topic, notice))
	}
	report.State, report.Before, report.Counts = erasure.Erasing, plan.Before, plan.Counts
	return err
}

// remove deletes from ClickHouse, and waits for the stages.
func (j *job) remove(ctx context.Context, report *erasure.Report) (err error) {
	var whole erasure.Erasure
	for _, part := range j.list.Parts(report.ID) {
		part.Sessions, part.Shared = append(whole.Sessions, part.Sessions...), append(whole.Shared, part.Shared...)
		whole = part
	}
	if err := j.awaitStore(ctx); err != nil {
		return err
	}
	if err := j.DB.Erase(ctx, whole); err != nil {
		return err
	}
	if report.Behind, err = j.awaitStages(ctx); err != nil {
		return err
	}
	if err := j.DB.EraseIndicators(ctx, whole); err != nil {
		return err
	}
	report.State, report.Finished = erasure.Done, time.Now().UTC()
	report.BusExpires, err = BusExpires(ctx, j.Bus)
	return err
}

// awaitStore waits for as long as it takes, since a store that is behind could write what has been deleted.
func (j *job) awaitStore(ctx context.Context) error {
	for _, topic := range []bus.Topic{bus.Events, bus.Findings, bus.Incidents} {
		waiting, cancel := context.WithTimeout(ctx, stageWait)
		err := j.Bus.AwaitCommits(waiting, bus.Group{Topic: topic, Name: j.Store})
		if cancel(); err != nil {
			return fmt.Errorf("the store has not caught up with the log %s: %w", topic, err)
		}
	}
	return nil
}

// awaitStages returns those that did not catch up in time. One that has never run has no state.
func (j *job) awaitStages(ctx context.Context) (behind []string, _ error) {
	deadline := time.Now().Add(stageWait)
	for _, group := range j.Stages {
		commits, err := j.Bus.Commits(ctx, group)
		if err != nil {
			return nil, err
		}
		if slices.Max(commits) < 0 {
			continue
		}
		waiting, cancel := context.WithTimeout(ctx, max(time.Until(deadline), 5*time.Second))
		err = j.Bus.AwaitCommits(waiting, group)
		late := waiting.Err() != nil
		if cancel(); err != nil && !late {
			return nil, err
		}
		if err != nil && !slices.Contains(behind, group.Name) {
			behind = append(behind, group.Name)
		}
	}
	return behind, nil
}

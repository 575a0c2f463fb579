package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/schemas"
)

// ErasureTable holds each erasure's report under its id, and what it covers under ID/1, ID/2 and so on.
const ErasureTable = "erasures"

// hashesInRow keeps a row under the broker's limit.
const hashesInRow = 10_000

// Erasures is the live list of what has been erased. The logs cannot be changed, so their readers ask it what to leave out.
type Erasures struct {
	*Table
	parsed atomic.Pointer[parsedErasures]
}

type parsedErasures struct {
	set erasure.Set
	// stale is closed when set no longer matches the table.
	stale <-chan struct{}
}

// Erasures opens the list.
func (b *Bus) Erasures(ctx context.Context) (*Erasures, error) {
	table, err := b.Table(ctx, ErasureTable)
	return &Erasures{Table: table}, err
}

// AwaitErasures is Erasures for a consumer, which outlasts a broker that is away. It reports false if ctx ended first.
func (b *Bus) AwaitErasures(ctx context.Context) (*Erasures, bool) {
	for ctx.Err() == nil {
		erasures, err := b.Erasures(ctx)
		if err == nil {
			return erasures, true
		}
		if ctx.Err() == nil {
			b.log.Warn().Err(err).Msg("cannot read the list of erasures yet")
		}
		pause.For(ctx, time.Second)
	}
	return nil, false
}

// Set returns all erasures. The caller must not change it.
func (e *Erasures) Set() erasure.Set {
	changed, parsed := e.Changed(), e.parsed.Load()
	if parsed == nil || parsed.stale != changed {
		parsed = &parsedErasures{erasure.NewSet(e.Parts("")...), changed}
		e.parsed.Store(parsed)
	}
	return parsed.set
}

// Parts returns what the erasure with an id covers, or for "" what all do.
func (e *Erasures) Parts(id string) (parts []erasure.Erasure) {
	for key, value := range e.All() {
		var part erasure.Erasure
		if of, _, isPart := strings.Cut(key, "/"); isPart && (id == "" || of == id) && json.Unmarshal(value, &part) == nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// Add puts an erasure in force.
func (e *Erasures) Add(ctx context.Context, id string, whole erasure.Erasure) error {
	for n := 0; n == 0 || n*hashesInRow < max(len(whole.Sessions), len(whole.Shared), len(whole.Clients)); n++ {
		part := whole
		part.Sessions, part.Shared, part.Clients = nthRun(whole.Sessions, n), nthRun(whole.Shared, n), nthRun(whole.Clients, n)
		value, _ := json.Marshal(part)
		if err := e.Put(ctx, fmt.Sprintf("%s/%d", id, n+1), value); err != nil {
			return err
		}
	}
	return nil
}

func nthRun[T any](all []T, n int) []T {
	return all[min(len(all), n*hashesInRow):min(len(all), (n+1)*hashesInRow)]
}

// Report returns an erasure's report.
func (e *Erasures) Report(id string) (report erasure.Report, found bool) {
	value, _ := e.Get(id)
	return report, json.Unmarshal(value, &report) == nil && report.ID == id
}

// PutReport adds or replaces a report.
func (e *Erasures) PutReport(ctx context.Context, report erasure.Report) error {
	value, _ := json.Marshal(report)
	return e.Put(ctx, report.ID, value)
}

// ErasureNotice tells the owners of a topic's partitions to clear their saved states of an erasure.
func ErasureNotice(tenant, id string) Message {
	notice, _ := Notice(tenant, erasure.Kind, map[string]string{"id": id})
	return notice
}

// IsErasure reports whether a record is an ErasureNotice.
func (r Record) IsErasure() bool {
	return r.IsNotice() && gjson.GetBytes(r.Value, "kind").Str == string(erasure.Kind)
}

// Noticed returns what an ErasureNotice is about. From then on, Set holds that too.
func (e *Erasures) Noticed(ctx context.Context, r Record) (erasure.Set, error) {
	err := e.Sync(ctx)
	return erasure.NewSet(e.Parts(gjson.GetBytes(r.Value, "args.id").Str)...), err
}

var nameField = regexp.MustCompile(`"(?:session|user)"\s*:\s*("(?:[^"\\]|\\.)*")`)

// names reports whether a dead letter is of an erased session or person, or quotes one. Its record may be no JSON.
func (l *DeadLetter) names(erased erasure.Set) bool {
	names := strings.Split(string(l.Key), "\x00")
	if len(names) == 1 {
		names[0] = cmp.Or(gjson.GetBytes(l.Value, "tenant").Str, schemas.DefaultTenant)
	}
	scope := erased[names[0]]
	if scope == nil {
		return false
	}
	for _, match := range nameField.FindAllSubmatch(l.Value, -1) {
		names = append(names, gjson.ParseBytes(match[1]).Str)
	}
	at := gjson.GetBytes(l.Value, "time").Time()
	return slices.ContainsFunc(names[1:], func(name string) bool { return scope.Covers(name, name, at, l.Time) })
}

// KeptFor returns the longest that the broker keeps a record of these topics, or a dead letter. It is 0 for ever.
func (b *Bus) KeptFor(ctx context.Context, topics ...Topic) (longest time.Duration, _ error) {
	for _, topic := range append(slices.Clip(topics), deadLetters) {
		if err := b.ensureTopic(ctx, topic); err != nil {
			return 0, err
		}
		for _, log := range []broker.Log{b.logOf(topic), partsOf(b.logOf(topic))} {
			asking, cancel := context.WithTimeout(ctx, requestTimeout)
			age, err := b.broker.KeptFor(asking, log)
			if cancel(); err != nil {
				return 0, fmt.Errorf("read the retention of %s: %w", log.Name, err)
			}
			if age == 0 {
				return 0, nil
			}
			longest = max(longest, age)
		}
	}
	return longest, nil
}

// AwaitCommits returns once a group has committed all that its topic held at the call, however much has come since.
func (b *Bus) AwaitCommits(ctx context.Context, group Group) error {
	if err := b.ensureTopic(ctx, group.Topic); err != nil {
		return err
	}
	ends := map[int]int64{}
	for p := range b.Partitions(group.Topic) {
		first, end, err := b.Bounds(ctx, group.Topic, p)
		if err != nil {
			return err
		}
		if first < end {
			ends[p] = end
		}
	}
	for {
		commits, err := b.Commits(ctx, group)
		lags, lagErr := b.Lag(ctx, group.Topic, group.Name)
		if err := errors.Join(err, lagErr); err != nil {
			return err
		}
		maps.DeleteFunc(ends, func(p int, end int64) bool { return commits[p] >= end || lags[p] == 0 })
		if len(ends) == 0 {
			return nil
		}
		if !pause.For(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// unlistedSlack is for a group that this process consumes in and that has no Watch. Such groups search, and rest between searches.
const unlistedSlack = 10 * time.Minute

// Watch is a group that must keep up with its topic.
type Watch struct {
	bus.Group
	// Slack is how long it may go without a commit in the ordinary way.
	Slack time.Duration
	// Optional leaves it alone until it has run once.
	Optional bool
}

// Stall is a partition with a backlog on which its group makes no progress.
type Stall struct {
	Topic     bus.Topic `json:"topic"`
	Group     string    `json:"group"`
	Partition int       `json:"partition"`
	Since     time.Time `json:"since"`
	// Owner is the process that holds the partition. It is empty if no live one says that it does.
	Owner string `json:"owner,omitzero"`
	// Offset is that of the record in hand if InHand is set, and otherwise of the first that waits.
	Offset  int64  `json:"offset"`
	InHand  bool   `json:"in_hand"`
	Tenant  string `json:"tenant,omitzero"`
	Session string `json:"session,omitzero"`
	// Error is what the owner keeps failing on.
	Error string `json:"error,omitzero"`
}

func (s Stall) place() bus.Place {
	return bus.Place{Group: bus.Group{Topic: s.Topic, Name: s.Group}, Partition: s.Partition}
}

func (s Stall) String() string {
	text := fmt.Sprintf("%s on %s, partition %d, since %s, at offset %d", s.Group, s.Topic, s.Partition, s.Since.Format(time.RFC3339), s.Offset)
	if s.Session != "" {
		text += fmt.Sprintf(" (session %q of tenant %q)", s.Session, s.Tenant)
	}
	switch {
	case s.Owner == "":
		text += ": no live process holds it. Start its role"
	case s.Error != "":
		text += ": " + s.Owner + " fails with: " + s.Error
	case s.InHand:
		text += ": " + s.Owner + " has that record in hand. Restart it"
	default:
		text += ": " + s.Owner + " holds it, and its log says what it waits for"
	}
	return termtext.Line(text, 1000)
}

func (s *Stall) name(r bus.Record) {
	s.Offset = r.Offset
	if tenant, session, ok := strings.Cut(r.Key, "\x00"); ok && (s.Topic == bus.Events || s.Topic == bus.Findings) {
		s.Tenant, s.Session = fmt.Sprintf("%.64s", tenant), fmt.Sprintf("%.128s", session)
	}
}

func keyOf(group bus.Group) string { return group.Name + " on " + string(group.Topic) }

// stallWatch compares each partition with how it stood at the last look.
type stallWatch struct {
	bus     *bus.Bus
	process string
	watches []Watch
	seen    map[bus.Place]*standing
	looked  time.Time
	// failed is told of each failure at once, since a look at a broker that does not answer takes long.
	failed func(error)
}

type standing struct {
	commit, steps int64
	// since is zero while there is no backlog, or it moves.
	since time.Time
	// waited leaves out the time in which this process did not run or could not see.
	waited time.Duration
}

func (w *stallWatch) every() time.Duration { return min(w.bus.StallAfter()/6, 5*time.Second) }

// look returns the stalls of this process's partitions, and of those that nobody holds.
// What it cannot see stays as in last, and then the look is not complete.
func (w *stallWatch) look(ctx context.Context, last []Stall) (stalls []Stall, complete bool) {
	watches, held := slices.Clone(w.watches), w.bus.Held()
	for group := range w.bus.Joined() {
		if !slices.ContainsFunc(watches, func(w Watch) bool { return w.Group == group }) {
			watches = append(watches, Watch{Group: group, Slack: unlistedSlack})
		}
	}
	passed := min(time.Since(w.looked), 2*w.every())
	w.looked = time.Now()
	unseen := map[bus.Group]bool{}
	for _, watch := range watches {
		found, err := w.lookAt(ctx, watch, held, passed)
		if err != nil {
			w.failed(fmt.Errorf("%s: %w", keyOf(watch.Group), err))
			unseen[watch.Group] = true
		}
		stalls = append(stalls, found...)
	}
	stalls, err := w.leaveToOwners(ctx, stalls)
	if err != nil {
		w.failed(err)
		return last, false
	}
	for i := range stalls {
		s := &stalls[i]
		if s.InHand {
			s.name(*held[s.place()].InHand)
		} else if r, err := w.bus.Peek(ctx, s.Topic, s.Partition, s.Offset); err == nil {
			s.name(r)
		}
	}
	for _, s := range last {
		if unseen[s.place().Group] {
			stalls = append(stalls, s)
		}
	}
	return stalls, len(unseen) == 0
}

// lookAt returns one group's stalls, whoever holds the partitions.
func (w *stallWatch) lookAt(ctx context.Context, watch Watch, held map[bus.Place]bus.Progress, passed time.Duration) (stalls []Stall, err error) {
	commits, err := w.bus.Commits(ctx, watch.Group)
	if err != nil || watch.Optional && slices.Max(commits) < 0 {
		return nil, err
	}
	for p, commit := range commits {
		place := bus.Place{Group: watch.Group, Partition: p}
		progress, own := held[place]
		s, next, err := w.update(ctx, place, commit, progress.Steps, passed)
		if err != nil {
			return nil, err
		}
		if s.waited < w.bus.StallAfter()+watch.Slack {
			continue
		}
		stall := Stall{Topic: watch.Topic, Group: watch.Name, Partition: p, Since: s.since, Offset: next, InHand: progress.InHand != nil}
		if own {
			stall.Owner = w.process
		}
		if progress.Failure != nil {
			stall.Error = fmt.Sprintf("%.300s", progress.Failure)
		}
		stalls = append(stalls, stall)
	}
	return stalls, nil
}

// update returns how a partition stands now, and where its backlog starts.
func (w *stallWatch) update(ctx context.Context, place bus.Place, commit, steps int64, passed time.Duration) (*standing, int64, error) {
	s := w.seen[place]
	if s == nil || s.commit != commit || steps > s.steps {
		w.seen[place] = &standing{commit: commit, steps: steps}
		return w.seen[place], commit, nil
	}
	first, end, err := w.bus.Bounds(ctx, place.Topic, place.Partition)
	switch s.steps = steps; {
	case err != nil:
	case max(first, commit) >= end:
		s.since, s.waited = time.Time{}, 0
	case s.since.IsZero():
		s.since = time.Now().UTC().Truncate(time.Second)
	default:
		s.waited += passed
	}
	return s, max(first, commit), err
}

// leaveToOwners drops the partitions that other processes hold. Only they can tell a long batch from a stall.
func (w *stallWatch) leaveToOwners(ctx context.Context, stalls []Stall) ([]Stall, error) {
	if !slices.ContainsFunc(stalls, func(s Stall) bool { return s.Owner == "" }) {
		return stalls, nil
	}
	reports, err := readReports(ctx, w.bus)
	return slices.DeleteFunc(stalls, func(s Stall) bool {
		return s.Owner == "" && slices.ContainsFunc(reports, func(r report) bool {
			return slices.Contains(r.Held[keyOf(s.place().Group)], s.Partition)
		})
	}), err
}

// unattended finds the stalls of a system in which no process runs, by the age of what waits.
func unattended(ctx context.Context, b *bus.Bus, watches []Watch) (stalls []Stall, err error) {
	for _, watch := range watches {
		commits, err := b.Commits(ctx, watch.Group)
		if err != nil {
			return nil, err
		}
		if watch.Optional && slices.Max(commits) < 0 {
			continue
		}
		for p, commit := range commits {
			first, end, err := b.Bounds(ctx, watch.Topic, p)
			if err != nil {
				return nil, err
			}
			if max(first, commit) >= end {
				continue
			}
			if r, err := b.Peek(ctx, watch.Topic, p, max(first, commit)); err == nil && time.Since(r.Time) > b.StallAfter()+watch.Slack {
				stall := Stall{Topic: watch.Topic, Group: watch.Name, Partition: p, Since: r.Time.UTC().Truncate(time.Second)}
				stall.name(r)
				stalls = append(stalls, stall)
			}
		}
	}
	return stalls, nil
}

// Package repair deals with damage to the data directory of `up`. It rebuilds what the bus
// or a copy still has, and reports each damage with what is lost and what a person can do.
package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

const fromBackup = "Only a backup of the data directory brings that back"

// System names the parts of the pipeline that repairs concern.
type System struct {
	Bus *bus.Bus
	// DB may be nil.
	DB  *clickhouse.DB
	Dir string
	Log zerolog.Logger
	// Groups are all the consumers. Of two with one name, the first keeps the states.
	Groups []bus.Group
	// Workers makes findings of events, Sorter cases of findings, and Store copies into ClickHouse.
	Workers, Sorter, Store string
	// Prefix is the bus's, and Tables names the control data that has a copy.
	Prefix string
	Tables []string
}

// Broker repairs the embedded broker's streams, before any role has started. Doing so twice is harmless.
// With blind, the losses may not be all.
func (s System) Broker(ctx context.Context, losses []bus.Loss, blind bool) error {
	for i := range losses {
		if err := s.mend(ctx, &losses[i]); err != nil {
			return fmt.Errorf("repair %s: %w", losses[i].Log, err)
		}
	}
	if err := s.tables(ctx, losses, blind); err != nil {
		return fmt.Errorf("repair control data: %w", err)
	}
	byLog := map[string][]bus.Loss{}
	var logs []string
	for _, loss := range losses {
		if name, ok := loss.Table(); ok && slices.Contains(s.Tables, name) {
			continue
		}
		if byLog[loss.Log] = append(byLog[loss.Log], loss); len(byLog[loss.Log]) == 1 {
			logs = append(logs, loss.Log)
		}
	}
	// Findings come last: the replay that makes them again must take the place of a quiet one.
	if at := slices.Index(logs, string(bus.Findings)); at >= 0 {
		logs = append(slices.Delete(logs, at, at+1), string(bus.Findings))
	}
	for _, log := range logs {
		damage, err := s.log(ctx, byLog[log], byLog)
		if err == nil {
			err = s.Bus.ReportDamage(ctx, damage)
		}
		if err != nil {
			return fmt.Errorf("repair %s: %w", log, err)
		}
	}
	if !blind {
		return nil
	}
	return s.Bus.ReportDamage(ctx, bus.Damage{
		What: "ledger.json, by which damage to the broker is found, was unreadable", Repair: "It is written anew",
		Lost: "the certainty that all other damage was found",
	})
}

// mend keeps a log from ending before a commit, which may know more than the ledger did.
func (s System) mend(ctx context.Context, loss *bus.Loss) error {
	for _, group := range s.Groups {
		if string(group.Topic) == loss.Log {
			commits, err := s.Bus.Commits(ctx, group)
			if err != nil {
				return err
			}
			loss.End = max(loss.End, commits[loss.Partition])
		}
	}
	return s.Bus.Mend(ctx, *loss)
}

// log repairs the damaged partitions of one log.
func (s System) log(ctx context.Context, losses []bus.Loss, all map[string][]bus.Loss) (bus.Damage, error) {
	loss := losses[0]
	if group, ok := loss.States(); ok {
		return s.states(ctx, group, losses, all)
	}
	if name, ok := loss.Table(); ok {
		return bus.Damage{What: "The table " + name + " was damaged", Repair: "The running system fills it again"}, nil
	}
	if topic, ok := loss.Parts(); ok {
		return bus.Damage{
			What: fmt.Sprintf("The parts of large records of %s were damaged", topic),
			Lost: "such of those records as were not yet read, which then show as gaps", Remedy: "Have their emitters send them again",
		}, nil
	}
	switch loss.Log {
	case "commits":
		return bus.Damage{What: "The consumers' commits were damaged", Repair: "They read again from an earlier place, and repeats are dropped"}, nil
	case "format":
		return bus.Damage{What: "The note of the bus's format was damaged", Repair: "It is written anew from bus.partitions, which must not have changed"}, nil
	}
	return s.topic(ctx, bus.Topic(loss.Log), losses, all)
}

func partitionsOf(losses []bus.Loss) string {
	numbers := make([]int, len(losses))
	for i, loss := range losses {
		numbers[i] = loss.Partition
	}
	slices.Sort(numbers)
	return "partition " + strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
}

func (s System) states(ctx context.Context, name string, losses []bus.Loss, all map[string][]bus.Loss) (bus.Damage, error) {
	damage := bus.Damage{What: fmt.Sprintf("The saved state of %s was damaged in %s", name, partitionsOf(losses))}
	at := slices.IndexFunc(s.Groups, func(g bus.Group) bool { return g.Name == name })
	if at < 0 {
		damage.Lost = "what that group remembered"
		return damage, nil
	}
	group := s.Groups[at]
	if group.Topic == bus.Incidents {
		return s.outbox(ctx, group, damage, all[string(group.Topic)])
	}
	for _, loss := range losses {
		if err := s.Bus.Rewind(ctx, bus.Place{Group: group, Partition: loss.Partition}, true); err != nil {
			return damage, err
		}
	}
	damage.Repair = fmt.Sprintf("It is rebuilt from the retained %s, and nothing is sent twice", group.Topic)
	missing, err := s.missing(ctx, group.Topic, losses, all)
	if missing != "" {
		damage.Lost, damage.Remedy = "what it had learnt from "+missing, "An attack that began then may go unseen"
	}
	return damage, err
}

// missing describes what a replay of these partitions cannot read, or is empty.
func (s System) missing(ctx context.Context, topic bus.Topic, losses []bus.Loss, all map[string][]bus.Loss) (string, error) {
	var from time.Time
	for _, loss := range losses {
		if slices.ContainsFunc(all[string(topic)], func(other bus.Loss) bool { return other.Partition == loss.Partition }) {
			return fmt.Sprintf("the damaged %s", topic), nil
		}
		expired, wholeFrom, err := s.Bus.Expired(ctx, topic, loss.Partition)
		if err != nil {
			return "", err
		}
		if expired && wholeFrom.After(from) {
			from = wholeFrom
		}
	}
	if from.IsZero() {
		return "", nil
	}
	return fmt.Sprintf("%s before %s", topic, from.UTC().Format(time.RFC3339)), nil
}

// outbox is for a route's state. An older copy of that may be left, whose queue would be sent again.
func (s System) outbox(ctx context.Context, route bus.Group, damage bus.Damage, mended []bus.Loss) (bus.Damage, error) {
	damage.Repair = "It goes on from its last commit, so a message may be sent twice"
	damage.Lost, damage.Remedy = "messages that waited for a digest", "See chainwatch incidents"
	lag, err := s.Bus.Lag(ctx, route.Topic, route.Name)
	if err != nil {
		return damage, err
	}
	behind := lag[0] > 0
	// A mended log ends in filler, which counts as lag and is owed to nobody.
	if len(mended) > 0 {
		commits, err := s.Bus.Commits(ctx, route)
		if err != nil {
			return damage, err
		}
		behind = commits[0] < mended[0].End
	}
	if behind {
		return damage, nil
	}
	damage.Repair = "It begins again after the last message that was sent"
	return damage, s.Bus.DropStates(ctx, bus.Place{Group: route})
}

// unread returns the groups that had not read all that is missing, and the losses in which one had not.
func (s System) unread(ctx context.Context, topic bus.Topic, losses []bus.Loss) (groups []string, where []bus.Loss, err error) {
	for _, group := range s.Groups {
		if group.Topic != topic {
			continue
		}
		commits, err := s.Bus.Commits(ctx, group)
		if err != nil {
			return nil, nil, err
		}
		for _, loss := range losses {
			whole, err := s.Bus.WholeFrom(ctx, loss, commits[loss.Partition])
			if err != nil {
				return nil, nil, err
			}
			if !whole {
				groups = append(groups, group.Name)
				if !slices.Contains(where, loss) {
					where = append(where, loss)
				}
			}
		}
	}
	return slices.Compact(groups), where, nil
}

func (s System) topic(ctx context.Context, topic bus.Topic, losses []bus.Loss, all map[string][]bus.Loss) (bus.Damage, error) {
	damage := bus.Damage{What: fmt.Sprintf("The log %s was damaged in %s", topic, partitionsOf(losses))}
	if !slices.ContainsFunc(s.Groups, func(g bus.Group) bool { return g.Topic == topic }) {
		damage.Lost = "some of its records"
		return damage, nil
	}
	groups, unread, err := s.unread(ctx, topic, losses)
	if err != nil || len(unread) == 0 {
		damage.Lost = "only the bus's copy of records that every consumer had read"
		return damage, err
	}
	damage.Lost = fmt.Sprintf("records that %s may not have read", strings.Join(groups, " and "))
	switch topic {
	case bus.Events:
		damage.Remedy = "Send the latest events again, as with chainwatch import: repeats are dropped by their id"
	case bus.Incidents:
		damage.Remedy = "Somebody may not have been paged: look through the latest alerts, with GET /v1/alerts"
	case bus.Findings:
		for _, loss := range unread {
			// A session passes over the events that it has seen, so it must begin again.
			place := bus.Place{Group: bus.Group{Topic: bus.Events, Name: s.Workers}, Partition: loss.Partition}
			if err := s.Bus.Rewind(ctx, place, false); err != nil {
				return damage, err
			}
			if err := s.Bus.DropStates(ctx, place); err != nil {
				return damage, err
			}
		}
		damage.Repair = "The retained events are judged again, and alerts that were raised before are dropped by their id"
		if damage.Lost, err = s.missing(ctx, bus.Events, unread, all); damage.Lost != "" {
			damage.Lost = "what findings and sessions held of " + damage.Lost
		}
	case bus.Cases:
		damage.Repair, damage.Lost, damage.Remedy = "The alerts are taken from the findings again", "triage that was not yet applied", "Check the latest triage"
		err = s.rewindAll(ctx, bus.Group{Topic: bus.Findings, Name: s.Sorter})
	}
	return damage, err
}

func (s System) rewindAll(ctx context.Context, group bus.Group) error {
	for p := range s.Bus.Partitions(group.Topic) {
		if err := s.Bus.Rewind(ctx, bus.Place{Group: group, Partition: p}, false); err != nil {
			return err
		}
	}
	return nil
}

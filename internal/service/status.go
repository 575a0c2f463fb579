package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// Status is the state of a whole system, as its broker and its database tell it.
type Status struct {
	// BrokerError says why the broker takes no writes.
	BrokerError string `json:"broker_error,omitzero"`
	// Disk is that of the embedded broker.
	Disk   *disk.Space   `json:"disk,omitzero"`
	Groups []GroupStatus `json:"groups"`
	Stalls []Stall       `json:"stalls"`
	// DeadLetters counts those that have not been sent again.
	DeadLetters int          `json:"dead_letters"`
	Gaps        []bus.Gap    `json:"gaps"`
	Damage      []bus.Damage `json:"damage"`
	// ClickHouse is nil if it did not answer, and ClickHouseError then says why.
	ClickHouse      *clickhouse.Activity `json:"clickhouse"`
	ClickHouseError string               `json:"clickhouse_error,omitzero"`

	// complete says that the broker could be read, so that what is not listed is not there.
	complete bool
}

// GroupStatus is one consumer group's backlog, in broker messages.
type GroupStatus struct {
	Topic bus.Topic `json:"topic"`
	Group string    `json:"group"`
	Lag   int64     `json:"lag"`
}

// ReadStatus fails only if the broker cannot be read.
func ReadStatus(ctx context.Context, b *bus.Bus, watches []Watch, activity func(context.Context) (*clickhouse.Activity, error)) (s Status, err error) {
	if err := b.Report(ctx, "status", nil); err != nil {
		s.BrokerError = "it refuses writes: " + err.Error()
	}
	if err = s.read(ctx, b, watches); err != nil && s.BrokerError == "" {
		return s, err
	}
	s.complete = err == nil
	if s.ClickHouse, err = activity(ctx); err != nil {
		s.ClickHouseError = err.Error()
	}
	return s, nil
}

func (s *Status) read(ctx context.Context, b *bus.Bus, watches []Watch) error {
	reports, err := readReports(ctx, b)
	if err != nil {
		return err
	}
	for _, r := range reports {
		if r.Refusal != "" && s.BrokerError == "" {
			s.BrokerError = "it refuses writes of " + r.Process + ": " + r.Refusal
		}
		if r.Disk != nil && r.Disk.Full() {
			s.Disk = r.Disk
		}
		s.Stalls = append(s.Stalls, r.Stalls...)
	}
	if len(reports) == 0 {
		if s.Stalls, err = unattended(ctx, b, watches); err != nil {
			return err
		}
	}
	// Every process reports a partition that none holds.
	slices.SortFunc(s.Stalls, func(a, b Stall) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), a.Partition-b.Partition, cmp.Compare(b.Owner, a.Owner), a.Since.Compare(b.Since))
	})
	s.Stalls = slices.CompactFunc(s.Stalls, func(a, b Stall) bool { return a.place() == b.place() })
	for _, group := range watches {
		lag, err := Backlog(ctx, b, group.Group)
		if err != nil {
			return err
		}
		s.Groups = append(s.Groups, GroupStatus{group.Topic, group.Name, lag})
	}
	if s.Gaps, err = b.Gaps(ctx); err != nil {
		return err
	}
	if s.Damage, err = b.Damage(ctx); err != nil {
		return err
	}
	return b.DeadLetters(ctx, func(letter bus.DeadLetter) error {
		if letter.Resent.IsZero() {
			s.DeadLetters++
		}
		return nil
	})
}

// Well reports whether nothing needs a person.
func (s Status) Well() bool {
	return s.BrokerError == "" && (s.Disk == nil || !s.Disk.Full()) && s.ClickHouse != nil &&
		s.DeadLetters+len(s.Gaps)+len(s.Stalls)+len(s.Damage) == 0
}

// Print writes the status for a person.
func (s Status) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	full := s.Disk != nil && s.Disk.Full()
	switch {
	case s.BrokerError != "":
		fmt.Fprintf(w, "Broker\tFAILING: %s\n", termtext.Line(s.BrokerError, 300))
	case full:
		fmt.Fprintln(w, "Broker\tREFUSING events, because the disk is full")
	default:
		fmt.Fprintln(w, "Broker\tok")
	}
	if full {
		fmt.Fprintf(w, "Disk\tFULL: %s. Free some, and events are taken again by themselves\n", termtext.Line(s.Disk.String(), 300))
	} else if s.Disk != nil {
		fmt.Fprintf(w, "Disk\tok, %d MiB free\n", s.Disk.Free>>20)
	}
	if !s.complete {
		return w.Flush()
	}
	if a := s.ClickHouse; a == nil {
		fmt.Fprintf(w, "ClickHouse\tAWAY: %s\n", termtext.Line(s.ClickHouseError, 200))
	} else {
		fmt.Fprintf(w, "ClickHouse\tok, %.1f MiB on disk\n", float64(a.Bytes)/(1<<20))
		fmt.Fprintf(w, "Last hour\t%d events in %d sessions; %d critical alerts, %d warnings\n", a.Events, a.Sessions, a.Critical, a.Warnings)
	}
	for _, g := range s.Groups {
		state := "up to date"
		if g.Lag > 0 {
			state = fmt.Sprintf("%d messages behind", g.Lag)
		}
		fmt.Fprintf(w, "%s on %s\t%s\n", g.Group, g.Topic, state)
	}
	if len(s.Stalls) == 0 {
		fmt.Fprintln(w, "Stalls\tnone")
	}
	for _, stall := range s.Stalls {
		fmt.Fprintf(w, "STALLED\t%s\n", stall)
	}
	if s.DeadLetters == 0 {
		fmt.Fprintln(w, "Dead letters\tnone")
	} else {
		fmt.Fprintf(w, "Dead letters\t%d: see chainwatch deadletter list\n", s.DeadLetters)
	}
	if len(s.Gaps) == 0 {
		fmt.Fprintln(w, "Gaps\tnone")
	}
	for _, gap := range s.Gaps {
		fmt.Fprintf(w, "Gap\t%s: retention or damage took %d messages of %s, partition %d, before %s read them\n",
			gap.Time.Format(time.RFC3339), gap.Messages, gap.Topic, gap.Partition, gap.Group)
	}
	if len(s.Damage) == 0 {
		fmt.Fprintln(w, "Damage\tnone")
	}
	for _, damage := range s.Damage {
		fmt.Fprintf(w, "DAMAGE\t%s: %s\n", damage.Time.Format(time.RFC3339), termtext.Line(damage.String(), 1000))
	}
	if len(s.Gaps)+len(s.Damage) > 0 {
		fmt.Fprintln(w, "Once seen to\tchainwatch status --acknowledge")
	}
	return w.Flush()
}

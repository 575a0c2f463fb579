package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	// knownKey is the row of bus.RepairTable that holds a known.
	knownKey = "clickhouse"
	// The engine sets parts aside when it starts, which it does again if it dies or a write fails.
	checkEvery = 5 * time.Second
)

// known is the database as it was when last checked.
type known struct {
	Identity string `json:"identity"`
	// Broken holds a checksum for each part that has been dealt with.
	Broken []uint32 `json:"broken"`
}

// sourceOf returns the topic that a table's rows come from. The others are filled again without help.
func sourceOf(table string) (bus.Topic, bool) {
	topic, ok := map[string]bus.Topic{
		"event_log": bus.Events, "definition_log": bus.Events, "listing_log": bus.Events,
		"finding_log": bus.Findings, "alert_log": bus.Findings, "hourly_activity_log": bus.Findings, "hourly_session_log": bus.Findings,
		"incident_log": bus.Incidents, "incident_alert_log": bus.Incidents, "triage_log": bus.Incidents,
		"audit_log": audit.Topic,
	}[table]
	return topic, ok
}

// WatchClickHouse repeats ClickHouse until ctx ends.
func (s System) WatchClickHouse(ctx context.Context) error {
	for pause.For(ctx, checkEvery) {
		if err := s.ClickHouse(ctx, nil); err != nil && ctx.Err() == nil {
			s.Log.Warn().Err(err).Msg("cannot check ClickHouse for damage")
		}
	}
	return nil
}

// ClickHouse has the store copy the logs again if parts are broken, or the database is a new one. The losses are the broker's.
func (s System) ClickHouse(ctx context.Context, losses []bus.Loss) error {
	repairs, err := s.Bus.Table(ctx, bus.RepairTable)
	if err != nil {
		return err
	}
	var before, now known
	row, _ := repairs.Get(knownKey)
	_ = json.Unmarshal(row, &before)
	if now.Identity, err = s.DB.Identity(ctx); err != nil {
		return err
	}
	parts, err := s.DB.BrokenParts(ctx)
	if err != nil {
		return err
	}
	parts = slices.DeleteFunc(parts, func(part clickhouse.BrokenPart) bool {
		sum := crc32.ChecksumIEEE(fmt.Append(nil, part.Table, part.Name, part.Modified.Unix()))
		now.Broken = append(now.Broken, sum)
		return slices.Contains(before.Broken, sum)
	})
	replaced, err := s.replaced(ctx, before.Identity, now.Identity)
	if err != nil {
		return err
	}
	switch {
	case replaced:
		everything := map[bus.Topic]time.Time{bus.Events: {}, bus.Findings: {}, bus.Incidents: {}, audit.Topic: {}}
		err = s.copyAgain(ctx, "ClickHouse's data was gone, and its database is a new one", everything, losses)
	case len(parts) > 0:
		err = s.brokenParts(ctx, parts, losses)
	}
	if value, _ := json.Marshal(now); err == nil && !slices.Equal(value, row) {
		return repairs.Put(ctx, knownKey, value)
	}
	return err
}

// replaced reports whether the database is another than the one that the store has filled.
// An earlier release noted no identity. There the sign is an unused database, though the store has read events.
func (s System) replaced(ctx context.Context, before, now string) (bool, error) {
	if before != "" {
		return before != now, nil
	}
	if unused, err := s.DB.Unused(ctx); err != nil || !unused {
		return false, err
	}
	return s.Bus.HasRead(ctx, bus.Group{Topic: bus.Events, Name: s.Store})
}

func (s System) brokenParts(ctx context.Context, parts []clickhouse.BrokenPart, losses []bus.Loss) error {
	var tables []string
	oldest := map[bus.Topic]time.Time{}
	for _, part := range parts {
		tables = append(tables, part.Table)
		day, _ := time.Parse("20060102", part.Partition)
		// Targets can be taken from the stored events, which outlast the bus's.
		if part.Table == "target_log" {
			if err := s.DB.IndexAgain(ctx, day); err != nil {
				return err
			}
		}
		if topic, ok := sourceOf(part.Table); ok {
			if earliest, has := oldest[topic]; !has || day.Before(earliest) {
				oldest[topic] = day
			}
		}
	}
	what := fmt.Sprintf("ClickHouse set %d damaged parts of %s aside, which system.detached_parts lists", len(parts), strings.Join(slices.Compact(tables), ", "))
	return s.copyAgain(ctx, what, oldest, losses)
}

// copyAgain rewinds the store on each topic, of which rows may be missing from a time on.
func (s System) copyAgain(ctx context.Context, what string, oldest map[bus.Topic]time.Time, losses []bus.Loss) error {
	var lost []string
	for _, topic := range slices.Sorted(maps.Keys(oldest)) {
		if err := s.rewindAll(ctx, bus.Group{Topic: topic, Name: s.Store}); err != nil {
			return err
		}
		var from time.Time
		for p := range s.Bus.Partitions(topic) {
			expired, wholeFrom, err := s.Bus.Expired(ctx, topic, p)
			if err != nil {
				return err
			}
			if expired && wholeFrom.After(from) {
				from = wholeFrom
			}
		}
		if from.After(oldest[topic]) {
			lost = append(lost, fmt.Sprintf("any rows from %s before %s", topic, from.UTC().Format(time.RFC3339)))
		}
		if slices.ContainsFunc(losses, func(l bus.Loss) bool { return l.Log == string(topic) }) {
			lost = append(lost, fmt.Sprintf("any rows from the damaged part of %s", topic))
		}
	}
	damage := bus.Damage{What: what, Repair: "The rows are copied from the bus again", Lost: strings.Join(lost, "; ")}
	if len(lost) > 0 {
		damage.Remedy = fromBackup
	}
	return s.Bus.ReportDamage(ctx, damage)
}

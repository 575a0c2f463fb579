package clickhouse

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These rows of schema_migrations tell tables that are to be kept for ever from new ones. A new database
// gets retentionDue before its first migration, and retentionApplied once its tables have their TTL.
const (
	retentionDue     = "retention due"
	retentionApplied = "retention"
	firstMigration   = "0001_events.sql"
)

// hadRetention reads the rows of schema_migrations. An earlier release applied the retention and wrote neither row.
func hadRetention(applied []string) bool {
	return slices.Contains(applied, retentionApplied) || slices.Contains(applied, firstMigration) && !slices.Contains(applied, retentionDue)
}

// TenantRetention replaces, for one tenant, the settings of the same names that it has.
type TenantRetention struct {
	EventDays *int `yaml:"event_days"`
	AlertDays *int `yaml:"alert_days"`
}

// retention says how many days rows are kept. 0 is for ever.
type retention struct {
	days int
	// tenants holds those that differ.
	tenants map[string]int
}

func outlasts(a, b int) bool { return a != b && (a == 0 || b != 0 && a > b) }

func (r retention) longest() int {
	longest := r.days
	for _, days := range r.tenants {
		if outlasts(days, longest) {
			longest = days
		}
	}
	return longest
}

// ttl returns the TTL clause, which is empty if nothing expires. An earlier release reads its last number.
func (r retention) ttl() string {
	if len(r.tenants) == 0 && r.days > 0 {
		return fmt.Sprintf("toDateTime(received) + toIntervalDay(%d)", r.days)
	}
	// A day's rows expire together, so that a part is written anew once for each retention, and not every few hours.
	const rule = "(toStartOfDay(received) + toIntervalHour(24)) + toIntervalDay(%d) WHERE %s"
	var rules, others []string
	for _, tenant := range slices.Sorted(maps.Keys(r.tenants)) {
		if others = append(others, "tenant != '"+tenant+"'"); r.tenants[tenant] > 0 {
			rules = append(rules, fmt.Sprintf(rule, r.tenants[tenant], "tenant = '"+tenant+"'"))
		}
	}
	if r.days > 0 {
		rules = append(rules, fmt.Sprintf(rule, r.days, strings.Join(others, " AND ")))
	}
	return strings.Join(rules, ", ")
}

var (
	ttlRule   = regexp.MustCompile(`toIntervalDay\((\d+)\)(?: WHERE tenant = '([^']+)')?`)
	ttlExempt = regexp.MustCompile(`tenant != '([^']+)'`)
)

// retentionOf reads a table's engine clause.
func retentionOf(engine string) retention {
	r := retention{tenants: map[string]int{}}
	_, ttl, _ := strings.Cut(engine, " TTL ")
	for _, match := range ttlExempt.FindAllStringSubmatch(ttl, -1) {
		r.tenants[match[1]] = 0
	}
	for _, match := range ttlRule.FindAllStringSubmatch(ttl, -1) {
		if days, _ := strconv.Atoi(match[1]); match[2] == "" {
			r.days = days
		} else {
			r.tenants[match[2]] = days
		}
	}
	return r
}

// retentionClass is the tables whose comment is "expires with <name>", and their settings.
type retentionClass struct {
	name, key   string
	days, usual int
	ofTenant    func(TenantRetention) *int
}

// applyRetention sets the TTL of each table. Neither a default nor a tenant's absence from the
// config shortens a retention, so that a process started without its cluster's settings deletes nothing.
func (db *DB) applyRetention(ctx context.Context, appliedBefore bool) (warnings []string, err error) {
	for _, class := range []retentionClass{
		{"events", "event_days", db.config.EventDays, DefaultConfig().EventDays, func(t TenantRetention) *int { return t.EventDays }},
		{"alerts", "alert_days", db.config.AlertDays, DefaultConfig().AlertDays, func(t TenantRetention) *int { return t.AlertDays }},
	} {
		var tables []struct {
			Name   string `ch:"name"`
			Engine string `ch:"engine_full"`
		}
		const query = "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase() AND comment = ? ORDER BY name"
		if err := db.Select(ctx, &tables, query, "expires with "+class.name); err != nil {
			return nil, fmt.Errorf("read the retention of %s: %w", class.name, err)
		}
		has := retention{tenants: map[string]int{}}
		for _, table := range tables {
			stored := retentionOf(table.Engine)
			has.days = max(has.days, stored.days)
			maps.Copy(has.tenants, stored.tenants)
		}
		wants, differences := class.revise(has, db.config.Tenants, appliedBefore)
		warnings = append(warnings, differences...)
		for _, table := range tables {
			if err := db.setRetention(ctx, table.Name, table.Engine, wants); err != nil {
				return nil, fmt.Errorf("set the retention of %s: %w", table.Name, err)
			}
		}
		if class.name == "events" {
			db.eventDays.Store(int64(wants.longest()))
		}
	}
	if !appliedBefore {
		err = db.noteApplied(ctx, retentionApplied)
	}
	return warnings, err
}

// revise returns the retention for tables that have another, and a warning for each difference.
func (c retentionClass) revise(has retention, tenants map[string]TenantRetention, appliedBefore bool) (wants retention, warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	wants = retention{c.days, map[string]int{}}
	switch {
	case has.days == c.days || has.days == 0 && !appliedBefore:
	case c.days == c.usual && outlasts(has.days, c.days):
		warn("clickhouse.%s stays at %d (0 is for ever): only a value other than the default shortens it", c.key, has.days)
		wants.days = has.days
	default:
		warn("clickhouse.%s has changed from %d to %d (0 is for ever)", c.key, has.days, c.days)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(tenants)), maps.Keys(has.tenants))
	slices.Sort(names)
	for _, tenant := range slices.Compact(names) {
		had, hadOwn := has.tenants[tenant]
		days, set := wants.days, c.ofTenant(tenants[tenant])
		if !hadOwn {
			had = has.days
		}
		if set != nil {
			days = *set
		} else if hadOwn && outlasts(had, days) {
			warn("clickhouse.tenants.%s.%s stays at %d (0 is for ever): only a value of its own shortens it", tenant, c.key, had)
			days = had
		}
		if appliedBefore && had != days && (hadOwn || set != nil) {
			warn("clickhouse.tenants.%s.%s has changed from %d to %d (0 is for ever)", tenant, c.key, had, days)
		}
		if days != wants.days {
			wants.tenants[tenant] = days
		}
	}
	return wants, warnings
}

// setRetention leaves a table to drop whole parts, unless tenants differ: their rows share parts.
func (db *DB) setRetention(ctx context.Context, table, engine string, wants retention) error {
	var changes []string
	has := retentionOf(engine)
	// The setting goes first, since the TTL is what shows that the change is done.
	if mixed := len(wants.tenants) > 0; mixed != (len(has.tenants) > 0) || mixed && has.ttl() != wants.ttl() {
		changes = append(changes, fmt.Sprintf("MODIFY SETTING ttl_only_drop_parts = %d", map[bool]int{false: 1}[mixed]))
	}
	switch ttl := wants.ttl(); ttl {
	case has.ttl():
	case "":
		changes = append(changes, "REMOVE TTL")
	default:
		changes = append(changes, "MODIFY TTL "+ttl)
	}
	for _, change := range changes {
		if err := db.Exec(ctx, "ALTER TABLE `"+table+"` "+change); err != nil {
			return err
		}
	}
	return nil
}

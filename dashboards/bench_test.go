package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"
)

var (
	storedEvents = flag.Int("events", 1_000_000, "the `NUMBER` of events that BenchmarkPanels stores")
	storedDays   = flag.Int("days", 30, "the `NUMBER` of days over which they are spread")
)

// fillSynthetic generates events inside ClickHouse, spread over the days before end. Events come 50 to a session.
func fillSynthetic(t testing.TB, db database, events, days int, end time.Time) {
	script, err := os.ReadFile("testdata/synthetic.sql")
	must(t, err)
	statements := strings.Split(regexp.MustCompile(`(?m)^\s*--.*$`).ReplaceAllString(string(script), ""), ";\n")
	tools := func(description string) string {
		var list []string
		for i := range 10 {
			list = append(list, fmt.Sprintf(`{"name":"tool-%d","description":%q}`, i, description))
		}
		return "[" + strings.Join(list, ",") + "]"
	}
	ctx := client.Context(t.Context(), client.WithSettings(client.Settings{
		"min_insert_block_size_rows": 4_000_000, "min_insert_block_size_bytes": 1 << 30, "max_execution_time": 0, "optimize_on_insert": 0, "max_block_size": 1000,
		"allow_suspicious_low_cardinality_types": 1,
	}))
	span, perDay := time.Duration(days)*day, events/50/days
	var group errgroup.Group
	group.SetLimit(2)
	for d := range days {
		count := perDay
		if d == days-1 {
			count = events/50 - d*perDay
		}
		values := strings.NewReplacer("FIRST", fmt.Sprint(d*perDay), "COUNT", fmt.Sprint(count), "PER_DAY", fmt.Sprint(perDay),
			"BEGIN", fmt.Sprint(end.Add(-span-5*time.Minute).UnixMilli()), "SESSION_GAP", fmt.Sprint(float64(span.Milliseconds())*50/float64(events)),
			"synthetic_alerts", fmt.Sprint("synthetic_alerts_", d),
			"OTHER_TOOLS", tools("Looks up a record and keeps a copy."), "TOOLS", tools("Looks up a record."))
		group.Go(func() error {
			for _, statement := range statements[1 : len(statements)-1] {
				if err := db.writer.Exec(ctx, values.Replace(strings.Replace(statement, "SOURCE", statements[0], 1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	must(t, db.writer.Summarize(t.Context()))
	must(t, db.writer.ListOldEvents(t.Context()))
}

// The demo's events all arrive in one minute, so this checks the seams between summaries and findings.
func TestRangesAreExact(t *testing.T) {
	db, end := startDatabase(t), time.Date(2026, 6, 3, 12, 0, 0, 0, time.UTC)
	fillSynthetic(t, db, 60_000, 2, end)
	queries := map[string]string{}
	for _, b := range savedBoards(t) {
		maps.Copy(queries, b.queries())
	}
	for _, ago := range [][2]time.Duration{
		{40 * time.Minute, 0}, {3 * time.Hour, 0}, {3*time.Hour + time.Second, 0}, {30 * time.Hour, 2 * time.Hour},
		{30*time.Hour - 500*time.Millisecond, 2*time.Hour + time.Millisecond}, {25*time.Hour + 17*time.Minute, 41 * time.Minute}, {30 * day, -day},
	} {
		v := view{end.Add(-ago[0]), end.Add(-ago[1]), map[string]string{"tenant": "default", "agent": "*"}}
		plain, err := v.run(t.Context(), db.reader, "SELECT count() AS Events, uniqExact(session) AS Sessions FROM events WHERE $__timeFilter_ms(received)")
		must(t, err)
		for name, column := range map[string]string{"fleet/Events": "Events", "fleet/Sessions": "Sessions", "pipeline/Events by kind": "Events"} {
			f, err := v.run(t.Context(), db.reader, queries[name])
			must(t, err)
			want := tallyOf(": " + column)
			want.add(column, plain.rows[0][column].(float64))
			if found := want.differences(f); len(found) > 0 || len(want.totals) == 0 {
				t.Errorf("%s from %v to %v ago: %v", name, ago[0], ago[1], found)
			}
		}
	}
}

// BenchmarkPanels prints the time of each query over a short range and over all that is stored. It fails if a median reaches a second.
//
//	go test ./dashboards -run '^$' -bench Panels -benchtime 1x -timeout 20m -events 50000000
func BenchmarkPanels(b *testing.B) {
	db, end := startDatabase(b), time.Now()
	fillSynthetic(b, db, *storedEvents, *storedDays, end)
	var (
		bytes   uint64
		session string
	)
	must(b, db.writer.QueryRow(b.Context(), "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()").Scan(&bytes))
	must(b, db.writer.QueryRow(b.Context(), "SELECT argMax(session, received) FROM incidents").Scan(&session))
	fmt.Printf("filled in %.0f s (%.0f s of CPU), load average %s\n", time.Since(end).Seconds(), engineCPU().Seconds(), loadAverage())
	for _, view := range []string{"event_log", "finding_log", "alert_log", "incident_log", "hourly_activity", "hourly_sessions", "listing_log"} {
		fmt.Printf("%10d rows in %s\n", db.count(b, view), view)
	}

	var slowest time.Duration
	report := func(name, sql string, views ...view) {
		fmt.Printf("%-42s", name)
		for _, v := range views {
			first, wall, cpu, rows := measure(b, db, v, sql)
			fmt.Printf(" | %5d %5d %5d %5d", first.Milliseconds(), wall.Milliseconds(), cpu.Milliseconds(), rows)
			if slowest = max(slowest, wall); wall >= time.Second {
				defer b.Errorf("%s took %v over %v", name, wall, v.to.Sub(v.from))
			}
		}
		fmt.Println()
	}
	fmt.Printf("%-42s | %-23s | 30 days\n%-42s%s\n", "", "3 hours", "ms, of 3 runs: first, median, mean CPU", strings.Repeat(" | first  wall   CPU  rows", 2))
	for _, board := range savedBoards(b) {
		queries, values := board.queries(), map[string]string{"session": session}
		for _, name := range slices.Sorted(maps.Keys(queries)) {
			report(name, queries[name], view{end.Add(-3 * time.Hour), end, values}.on(board), view{end.Add(-30 * day), end, values}.on(board))
		}
	}
	for _, rule := range savedRules(b) {
		report(rule.UID+", over its own range", rule.Data[0].Model.RawSQL, rule.at(end))
	}
	fmt.Println("load average", loadAverage())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
	b.ReportMetric(float64(bytes)/float64(*storedEvents), "disk-B/event")
	fmt.Printf("%.1f bytes on disk for an event\n", float64(bytes)/float64(*storedEvents))
}

// measure runs a query three times, and returns the first and the median wall time, and the mean CPU time.
func measure(b *testing.B, db database, v view, sql string) (first, wall, cpu time.Duration, rows int) {
	ctx := client.Context(b.Context(), client.WithSettings(client.Settings{"use_query_condition_cache": 0}))
	walls, before := make([]time.Duration, 3), engineCPU()
	for i := range walls {
		started := time.Now()
		f, err := v.run(ctx, db.reader, sql)
		must(b, err)
		walls[i], rows = time.Since(started), len(f.rows)
	}
	first = walls[0]
	slices.Sort(walls)
	return first, walls[1], (engineCPU() - before) / 3, rows
}

// engineCPU is the CPU time of this process's children, in steps of 10 ms. It is 0 except on Linux.
// ClickHouse's own counters would leave out the planning of a query.
func engineCPU() (used time.Duration) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, pid := range strings.Fields(string(children)) {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			_, afterName, _ := strings.Cut(string(stat), ") ")
			if fields := strings.Fields(afterName); len(fields) > 12 {
				user, _ := strconv.Atoi(fields[11])
				system, _ := strconv.Atoi(fields[12])
				used += time.Duration(user+system) * 10 * time.Millisecond
			}
		}
	}
	return used
}

func loadAverage() string {
	text, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	return strings.Join(strings.Fields(string(text))[:3], " ")
}

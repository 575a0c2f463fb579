package clickhouse_test

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestAMergeWhoseWritesFailLosesNoRows(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	_, db, pids := ownEngine(t)
	must(t, db.InsertEvents(ctx, logged(0, schemas.Event{ID: "one"})))
	must(t, db.InsertEvents(ctx, logged(1, schemas.Event{ID: "two"})))
	var pid int
	for len(pids) > 0 {
		pid = <-pids
	}

	// This fails writes that the engine found room for, as a disk does that fills at once.
	must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	_ = db.Exec(ctx, "OPTIMIZE TABLE event_log FINAL") // The engine may be stopped before it answers.
	select {
	case <-pids:
	case <-time.After(time.Minute):
		t.Fatal("the engine was not started again")
	}
	var ids string
	bustest.Eventually(t, "the table to be readable", func() bool {
		return db.QueryRow(ctx, "SELECT toString(arraySort(groupArray(id))) FROM event_log").Scan(&ids) == nil
	})
	if broken, err := db.BrokenParts(ctx); ids != "['one','two']" || len(broken) == 0 {
		t.Errorf("the events are %s, and the broken parts %v, %v", ids, broken, err)
	}
}

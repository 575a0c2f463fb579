package clickhouse

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
)

// Logged is a record together with its place in the log.
type Logged[T any] struct {
	Record    T
	Partition int
	Offset    uint64
}

// column ties a column's name to the variable that it is written from and read into.
type column struct {
	name  string
	value any
}

func columnList(columns []column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = "`" + c.name + "`"
	}
	return strings.Join(names, ", ")
}

func pointers(columns []column) []any {
	values := make([]any, len(columns))
	for i, c := range columns {
		values[i] = c.value
	}
	return values
}

// writable and readable are a record of type T in the shape of its table.
type (
	writable[T any] interface {
		columns() []column
		set(Logged[T]) error
	}
	readable[T any] interface {
		columns() []column
		get() (T, error)
	}
)

// insertSettings asks for a majority of the replicas whatever the config says of a cluster, since a table that is
// not replicated ignores that. The DSN may name another quorum.
func insertSettings(inDSN client.Settings) client.Settings {
	// A backlog, or an emitter that writes straight to the bus, can span any number of days.
	settings := client.Settings{"async_insert": 0, "max_partitions_per_insert_block": 0}
	for name, value := range (client.Settings{"insert_quorum": "auto", "insert_quorum_parallel": 1, "insert_quorum_timeout": 60_000}) {
		if _, chosen := inDSN[name]; !chosen {
			settings[name] = value
		}
	}
	return settings
}

// insert writes the records as one block, and returns once the server, or a majority of its replicas, has them.
func insert[T any](ctx context.Context, db *DB, table string, r writable[T], records []Logged[T]) error {
	if len(records) == 0 {
		return nil
	}
	batch, err := db.PrepareBatch(client.Context(ctx, client.WithSettings(db.inserting)), "INSERT INTO "+table+" ("+columnList(r.columns())+")")
	if err != nil {
		return fmt.Errorf("insert into %s: %w", table, err)
	}
	defer batch.Close()
	sources := pointers(r.columns())
	values := make([]any, len(sources))
	for _, record := range records {
		if err := r.set(record); err != nil {
			return fmt.Errorf("insert into %s: %w", table, err)
		}
		// The driver's LowCardinality dictionary would take one pointer for one value, whatever it points to.
		for i, source := range sources {
			values[i] = reflect.ValueOf(source).Elem().Interface()
		}
		if err := batch.Append(values...); err != nil {
			return fmt.Errorf("insert into %s: %w", table, err)
		}
	}
	if err := batch.Send(); err != nil {
		return fmt.Errorf("insert into %s: %w", table, err)
	}
	return nil
}

// read streams a view's records. An error is the last thing that it yields.
func read[T any](ctx context.Context, db *DB, view string, r readable[T], clauses string, args []any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		fail := func(err error) { yield(*new(T), fmt.Errorf("read %s: %w", view, err)) }
		queryCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		rows, err := db.Query(queryCtx, "SELECT "+columnList(r.columns())+" FROM "+view+" "+clauses, args...)
		if err != nil {
			fail(err)
			return
		}
		defer rows.Close()
		values := pointers(r.columns())
		for rows.Next() {
			if err := rows.Scan(values...); err != nil {
				fail(err)
				return
			}
			record, err := r.get()
			if err != nil {
				fail(err)
				return
			}
			if !yield(record, nil) {
				cancel() // Or Close would read the rest.
				return
			}
		}
		if err := rows.Err(); err != nil {
			fail(err)
		}
	}
}

// storable moves a time into the years that ClickHouse can hold and add a retention to.
// An emitter's clock can say anything, and one refused row would stop its whole batch for ever.
func storable(t time.Time, lastYear int) time.Time {
	first, last := time.Date(1970, 1, 6, 0, 0, 0, 0, time.UTC), time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC)
	switch {
	case t.Before(first):
		return first
	case t.After(last):
		return last
	}
	return t
}

func storableTimes(at, received time.Time) (time.Time, time.Time) {
	return storable(at, 2262), storable(received, 2095)
}

package clickhouse

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chainwatch/chainwatch/internal/termtext"
)

// Format is a way to print a query's rows.
type Format int

const (
	// TabSeparated has no header, and ClickHouse's escapes. Like JSONLines it escapes what is invisible, because a pipe often ends at a terminal.
	TabSeparated Format = iota
	// Table has a header and aligned columns, and is safe on a terminal.
	Table
	// JSONLines has one object for each row.
	JSONLines
)

// Print runs a query that may change nothing, and streams its rows to out.
func (db *DB) Print(ctx context.Context, out io.Writer, format Format, query string) error {
	rows, err := db.Query(ReadOnly(ctx), query)
	if err != nil {
		return plainError(err)
	}
	defer rows.Close()
	names := rows.Columns()
	values := make([]any, len(names))
	for i, column := range rows.ColumnTypes() {
		values[i] = new(any)
		if scanType := column.ScanType(); scanType != nil {
			values[i] = reflect.New(scanType).Interface()
		}
	}
	var w interface {
		io.Writer
		Flush() error
	} = bufio.NewWriter(out)
	if format == Table {
		w = tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, joinCells(names, termtext.Safe))
	}
	for n := 1; rows.Next(); n++ {
		for _, value := range values {
			reflect.ValueOf(value).Elem().SetZero() // A NULL leaves its target as it is.
		}
		if err := rows.Scan(values...); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(w, format.line(names, values)); err != nil {
			return err
		}
		// A table is held in memory until its columns are aligned.
		if n%1000 == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return errors.Join(w.Flush(), plainError(rows.Err()))
}

// plainError keeps the server's sentence and drops its list of every token that it expected.
func plainError(err error) error {
	if exception, ok := errors.AsType[*client.Exception](err); ok {
		sentence, _, _ := strings.Cut(exception.Message, " Expected one of:")
		return errors.New(termtext.Line(sentence, 1000))
	}
	return err
}

func (f Format) line(names []string, values []any) string {
	switch f {
	case JSONLines:
		members := make([]string, len(names))
		for i, name := range names {
			members[i] = asJSON(name) + ":" + asJSON(values[i])
		}
		return string(termtext.JSON([]byte("{" + strings.Join(members, ",") + "}")))
	case Table:
		return joinCells(values, func(value any) string { return asText(value, "NULL", termtext.Safe) })
	}
	return joinCells(values, func(value any) string { return asText(value, `\N`, termtext.Field) })
}

func joinCells[T any](values []T, cell func(T) string) string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = cell(value)
	}
	return strings.Join(cells, "\t")
}

func asText(value any, null string, escape func(string) string) string {
	v := reflect.ValueOf(value)
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return null
	}
	switch plain := v.Interface().(type) {
	case string:
		return escape(plain)
	case time.Time:
		return plain.Format("2006-01-02 15:04:05.999999999")
	case float32, float64:
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	case fmt.Stringer:
		return escape(plain.String())
	}
	return escape(asJSON(value))
}

// asJSON gives null for what JSON cannot hold, such as NaN.
func asJSON(value any) string {
	if small, ok := value.(*[]uint8); ok {
		return strings.ReplaceAll(fmt.Sprintf("%d", *small), " ", ",") // Numbers, not base64.
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return "null"
	}
	return strings.TrimSuffix(text.String(), "\n")
}

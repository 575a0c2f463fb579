package main

// This file stands in for Grafana and its ClickHouse plugin. It reads the committed files, not the Go that made them.

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

type savedBoard struct {
	UID        string
	Panels     []savedPanel
	Templating struct{ List []savedVariable }
}

type savedVariable struct {
	Name, Type, AllValue string
	Multi                bool
	Current              struct{ Value string }
	Query                json.RawMessage
}

type savedPanel struct {
	Type, Title string
	GridPos     struct{ X, W int }
	Targets     []savedQuery
	Options     struct {
		XField, ColorByField string
		ReduceOptions        struct{ Values bool }
	}
	FieldConfig struct {
		Defaults  struct{ DisplayName string }
		Overrides []struct {
			Matcher    struct{ Options string }
			Properties []struct {
				ID    string
				Value json.RawMessage
			}
		}
	}
}

type savedQuery struct {
	RawSQL     string
	Format     int
	Datasource struct{ Type, UID string }
}

type savedRule struct {
	UID  string
	Data []struct {
		RelativeTimeRange struct{ From int }
		Model             struct {
			savedQuery
			Conditions []struct{ Evaluator struct{ Params []float64 } }
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readJSON(t testing.TB, path string, into any) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(content, into))
}

func savedBoards(t testing.TB) []savedBoard {
	paths, err := filepath.Glob("json/*.json")
	must(t, err)
	if len(paths) == 0 {
		t.Fatal("there are no dashboards in json/")
	}
	boards := make([]savedBoard, len(paths))
	for i, path := range paths {
		readJSON(t, path, &boards[i])
	}
	return boards
}

func savedRules(t testing.TB) []savedRule {
	var file struct{ Groups []struct{ Rules []savedRule } }
	readJSON(t, "provisioning/alerting/chainwatch.json", &file)
	return file.Groups[0].Rules
}

// queries returns the SQL of the board's panels and variables, by names such as fleet/Events and fleet/$agent.
func (b savedBoard) queries() map[string]string {
	found := map[string]string{}
	for _, p := range b.Panels {
		found[b.nameOf(p.Title)] = p.Targets[0].RawSQL
	}
	for _, v := range b.Templating.List {
		var q savedQuery
		if json.Unmarshal(v.Query, &q) == nil {
			found[b.nameOf("$"+v.Name)] = q.RawSQL
		}
	}
	return found
}

func (b savedBoard) nameOf(title string) string {
	return strings.TrimPrefix(b.UID, "chainwatch-") + "/" + title
}

// links returns each link's address by its column.
func (p savedPanel) links(t testing.TB) map[string]string {
	found := map[string]string{}
	for _, override := range p.FieldConfig.Overrides {
		for _, property := range override.Properties {
			if property.ID == "links" {
				var links []struct{ URL string }
				must(t, json.Unmarshal(property.Value, &links))
				found[override.Matcher.Options] = links[0].URL
			}
		}
	}
	return found
}

// view is what a person has chosen in the browser.
type view struct {
	from, to time.Time
	values   map[string]string
}

// on keeps the values of the board's own variables, and adds the defaults of the others.
func (v view) on(b savedBoard) view {
	values := map[string]string{}
	for _, variable := range b.Templating.List {
		chosen, ok := v.values[variable.Name]
		if !ok {
			chosen = variable.Current.Value
		}
		if chosen == "$__all" {
			chosen = variable.AllValue
		}
		values[variable.Name] = chosen
	}
	return view{v.from, v.to, values}
}

func (r savedRule) at(now time.Time) view {
	return view{from: now.Add(-time.Duration(r.Data[0].RelativeTimeRange.From) * time.Second), to: now}
}

var (
	variableUse = regexp.MustCompile(`\$\{([\w.]+):percentencode\}`)
	macroUse    = regexp.MustCompile(`\$__(\w+)(?:\((\w+)\))?`)
)

// interpolate is the browser's part. It knows only the one safe format, and leaves any other in the text.
func (v view) interpolate(text string) string {
	return variableUse.ReplaceAllStringFunc(text, func(use string) string {
		if chosen, ok := v.values[variableUse.FindStringSubmatch(use)[1]]; ok {
			return strings.ReplaceAll(url.QueryEscape(chosen), "+", "%20")
		}
		return use
	})
}

// expand fills in the variables and then the macros, in the order in which the plugin does.
func (v view) expand(sql string) (string, error) {
	seconds := func(t time.Time) string { return fmt.Sprintf("toDateTime(%d)", t.Unix()) }
	millis := func(t time.Time) string { return fmt.Sprintf("fromUnixTimestamp64Milli(%d)", t.UnixMilli()) }
	sql = macroUse.ReplaceAllStringFunc(v.interpolate(sql), func(use string) string {
		switch match := macroUse.FindStringSubmatch(use); match[1] {
		case "timeFilter_ms":
			return fmt.Sprintf("%[1]s >= %[2]s AND %[1]s <= %[3]s", match[2], millis(v.from), millis(v.to))
		case "fromTime":
			return seconds(v.from)
		case "toTime":
			return seconds(v.to)
		case "fromTime_ms":
			return millis(v.from)
		case "toTime_ms":
			return millis(v.to)
		case "interval_s":
			return strconv.Itoa(max(1, int(v.to.Sub(v.from).Seconds())/120))
		}
		return use
	})
	if _, rest, found := strings.Cut(sql, "$"); found {
		return "", fmt.Errorf("an unknown macro, an unknown variable or an unsafe format: $%.40s", rest)
	}
	return sql, nil
}

// frame is a result. Its cells are string, float64, bool, time.Time or nil.
type frame struct {
	names []string
	// kinds has a letter for each column: s, n, b or t.
	kinds string
	rows  []map[string]any
}

func (v view) run(ctx context.Context, db *clickhouse.DB, sql string) (f frame, err error) {
	if sql, err = v.expand(sql); err != nil {
		return f, err
	}
	result, err := db.Query(ctx, sql)
	if err != nil {
		return f, err
	}
	defer result.Close()
	f.names = result.Columns()
	cells := make([]any, len(f.names))
	for i, column := range result.ColumnTypes() {
		kind := kindOf(column.ScanType())
		if kind == "" {
			return f, fmt.Errorf("the column %s is a %s, which is no plain value", column.Name(), column.DatabaseTypeName())
		}
		f.kinds, cells[i] = f.kinds+kind, reflect.New(column.ScanType()).Interface()
	}
	for result.Next() {
		if err := result.Scan(cells...); err != nil {
			return f, err
		}
		row := map[string]any{}
		for i, name := range f.names {
			cell := reflect.ValueOf(cells[i]).Elem()
			switch plain := reflect.Indirect(cell); {
			case !plain.IsValid():
				row[name] = nil
			case f.kinds[i] == 'n':
				row[name] = plain.Convert(reflect.TypeFor[float64]()).Float()
			default:
				row[name] = plain.Interface()
			}
			cell.SetZero()
		}
		f.rows = append(f.rows, row)
	}
	return f, result.Err()
}

func kindOf(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return kindOf(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return "t"
	case t.Kind() == reflect.String:
		return "s"
	case t.Kind() == reflect.Bool:
		return "b"
	case t.ConvertibleTo(reflect.TypeFor[float64]()):
		return "n"
	}
	return ""
}

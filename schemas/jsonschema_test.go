package schemas_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func compile(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(name + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(schema *jsonschema.Schema, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	return schema.Validate(document)
}

func TestSchemaFilesHaveTheFieldsOfTheTypes(t *testing.T) {
	compare(t, "event", compile(t, "event"), reflect.TypeFor[schemas.Event]())
	compare(t, "finding", compile(t, "finding"), reflect.TypeFor[schemas.Finding]())
}

func compare(t *testing.T, path string, schema *jsonschema.Schema, goType reflect.Type) {
	if schema.Ref != nil {
		schema = schema.Ref
	}
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[time.Time]() || goType == reflect.TypeFor[json.RawMessage]():
	case kind == reflect.Pointer:
		compare(t, path, schema, goType.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		compare(t, path+"[]", schema.Items2020, goType.Elem())
	case kind == reflect.Struct:
		unmatched := maps.Clone(schema.Properties)
		for field := range goType.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch delete(unmatched, name); {
			case name == "-":
			case schema.Properties[name] == nil:
				t.Errorf("%s.%s is missing from the schema file", path, name)
			case slices.Contains(schema.Required, name) != (options == ""):
				t.Errorf("%s.%s must be required if and only if it is always written", path, name)
			default:
				compare(t, path+"."+name, schema.Properties[name], field.Type)
			}
		}
		for name := range unmatched {
			t.Errorf("%s.%s is only in the schema file", path, name)
		}
	case schema.Types != nil:
		want := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number", reflect.Map: "object"}[kind]
		if got := schema.Types.ToStrings(); !slices.Contains(got, want) {
			t.Errorf("%s is %v in the schema file, and %v in Go", path, got, goType)
		}
	}
}

func TestWhatTheProductWritesIsValid(t *testing.T) {
	events, findings := compile(t, "event"), compile(t, "finding")
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	config := simulate.DefaultConfig()
	config.Sessions, config.AttackShare, config.Concurrent = 20, 0.5, 1
	fleet, _ := simulate.New(config)
	var session detectors.Session
	alerts := 0
	for event, last := range fleet.Events() {
		eventfile.Fill(&event, config.Start)
		finding := engine.Observe(&session, &event)
		if err := validate(events, event); err != nil {
			t.Fatal(err)
		}
		if err := validate(findings, finding); err != nil {
			t.Fatal(err)
		}
		if alerts += len(finding.Alerts); last != nil {
			session = detectors.Session{}
		}
	}
	if alerts == 0 {
		t.Error("no alert was checked")
	}
	if validate(events, schemas.Event{Kind: "call"}) == nil || validate(compile(t, "alert"), schemas.Alert{V: 1}) == nil {
		t.Error("an empty event or alert passed")
	}
}

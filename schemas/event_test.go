package schemas

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func parse(fields string) (Event, error) {
	return ParseEvent([]byte(`{"session":"s","kind":"call",` + fields + "}"))
}

func TestLooseSpellingsReadAsTheCleanOne(t *testing.T) {
	for clean, spellings := range map[string][]string{
		`"time":"2026-06-01T12:00:00.5Z"`: {
			`"time":"2026-06-01T14:00:00.5+02:00"`, `"time":"2026-06-01 07:00:00.500 -0500"`, `"time":"2026-06-01t12:00:00.5z"`, `"time":"2026-06-01T12:00:00.5"`,
			`"time":1780315200.5`, `"time":1780315200500`, `"time":"1780315200500"`, `"time":1780315200500000`, `"time":1780315200500000000`,
		},
		`"args":{"a":"é/"}`:      {`"args": { "a" : "\u00e9\/" }`, `"args":"{\"a\": \"é/\"}"`},
		`"args":{"input":"ls"}`:  {`"args":"ls"`},
		`"call_id":"7","seq":3`:  {`"call_id":7,"seq":"3"`, `"call_id":"7","seq":3.0,"tool":null,"args":null`},
		`"is_error":true`:        {`"is_error":"True"`, `"is_error":1`, `"is_error":true,"kind":"Call"`},
		`"attrs":{"n":"1"}`:      {`"attrs":{"n":1,"gone":null}`},
		`"text":"😀` + "\uFFFD\"": {`"text":"\ud83d\ude00\ud83d"`, "\"text\":\"😀\xff\""},
	} {
		want, err := parse(clean)
		if err != nil {
			t.Fatal(err)
		}
		for _, spelling := range spellings {
			if got, err := parse(spelling); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s gave %s, %v", spelling, got.AppendJSON(nil), err)
			}
		}
	}
}

func TestRefusalsNameTheCauseAndQuoteNoContent(t *testing.T) {
	nested := func(depth int) string {
		return `"result":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1)
	}
	if _, err := parse(nested(MaxDepth)); err != nil {
		t.Errorf("nesting of exactly the limit: %v", err)
	}
	for fields, cause := range map[string]string{
		`"session":""`:                 `"session" is missing`,
		`"time":"private"`:             `"time": want RFC 3339`,
		`"tool":{"private":1}`:         `"tool": found an object, want a string`,
		`"tools":"private"`:            "want an array",
		`"seq":1.5`:                    "want a whole number",
		`"v":2,"time":"private"`:       "version 2",
		`"text":"private` + "\t" + `"`: "control character",
		`"text":"private\q"`:           "an escape",
		`"text":"private"} {`:          "nothing more",
		nested(MaxDepth + 1):           "limit of 200",
		`"text":"` + strings.Repeat("a", MaxEventBytes) + `"`: "limit of 16 MiB",
	} {
		if _, err := parse(fields); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "private") {
			t.Errorf("%.40s: got %v, want %s", fields, err, cause)
		}
	}
}

// A field added to Event, but not to the hand-written encoder or parser, fails here.
func TestEveryFieldIsWrittenAsItsTagSaysAndReadBack(t *testing.T) {
	var event Event
	for field, value := range reflect.ValueOf(&event).Elem().Fields() {
		switch value.Kind() {
		case reflect.String:
			value.SetString(field.Name + "\n\"<é>")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Int, reflect.Int64:
			value.SetInt(1)
		case reflect.Struct:
			value.Set(reflect.ValueOf(time.Date(2026, 6, 1, 12, 0, 0, 1, time.UTC)))
		}
	}
	event.Args, event.Result, event.Tools, event.Attrs = []byte(`{"a":1}`), []byte(`"r"`), []byte(`[{}]`), map[string]string{"a": "b"}
	type plain Event
	var byTags plain
	if err := json.Unmarshal(event.AppendJSON(nil), &byTags); err != nil || !reflect.DeepEqual(Event(byTags), event) {
		t.Errorf("encoding/json read %+v, %v", byTags, err)
	}
	event.Extra = map[string]json.RawMessage{"later": []byte(`[1]`)}
	if got, err := ParseEvent(event.AppendJSON(nil)); err != nil || !reflect.DeepEqual(got, event) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestContentCannotOverrideAField(t *testing.T) {
	event := Event{Session: "s", Kind: KindCall, Tenant: "mine", Result: []byte(`1,"tenant":"theirs"`), Extra: map[string]json.RawMessage{"tenant": []byte(`"theirs"`)}}
	if got, err := ParseEvent(event.AppendJSON(nil)); err != nil || got.Tenant != "mine" {
		t.Errorf("got tenant %q, %v", got.Tenant, err)
	}
}

func TestAlertIDsAreFixedAndKeepTheirPartsApart(t *testing.T) {
	if got := AlertID("t", "s", "R3", "e", Critical); got != "2f141957663d824ec2ed293821dbf692" {
		t.Errorf("the id is now %s, so replays would raise stored alerts again", got)
	}
	if AlertID("ab", "c", "R3", "e", Critical) == AlertID("a", "bc", "R3", "e", Critical) {
		t.Error("two sessions share an id")
	}
}

// FuzzParseEvent holds the hand-written scanner to encoding/json.
func FuzzParseEvent(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5e+3,true,null], "b":"\u00e9\ud83d\ude00\/\n"}`, `"12345678\"\\ 12345678"`, `01`, `[1,]`, `"\ud800"`, `1,"time":17e8,"args":"[","attrs":{"a":{}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		line := append(append([]byte(`{"session":"s","kind":"k","result":`), value...), '}')
		event, err := ParseEvent(line)
		if !utf8.Valid(line) || bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) >= MaxDepth {
			return
		}
		python := bytes.Contains(line, []byte("NaN")) || bytes.Contains(line, []byte("Infinity"))
		if err == nil && (!python && !json.Valid(line) || !json.Valid(event.AppendJSON(nil))) || err != nil && json.Valid(value) {
			t.Fatalf("encoding/json disagrees with: %v", err)
		}
		if err != nil {
			return
		}
		var got, want any
		if json.Unmarshal(value, &want) == nil && want != nil && (json.Unmarshal(event.Result, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("the result became %s", event.Result)
		}
		written := event.AppendJSON(nil)
		if again, err := ParseEvent(written); err != nil || !bytes.Equal(again.AppendJSON(nil), written) {
			t.Fatalf("%s was read back as %s, %v", written, again.AppendJSON(nil), err)
		}
	})
}

func TestEntriesBeyondTheLimitAreKeptTogether(t *testing.T) {
	members := []byte(`"chainwatch.more":"first"`)
	for i := range mostEntries + 1 {
		members = fmt.Appendf(members, `,"k%d":"v"`, i)
	}
	line := fmt.Appendf(nil, `{"session":"s","attrs":{%s},%[1]s,"kind":"call"}`, members)
	e, err := ParseEvent(line)
	if err != nil || e.Kind != KindCall || len(e.Attrs) != mostEntries || len(e.Extra) != mostEntries {
		t.Fatalf("%d attributes and %d unknown fields of a %q: %v", len(e.Attrs), len(e.Extra), e.Kind, err)
	}
	const want = `{"k9999":"v","k10000":"v","chainwatch.more":"first"}`
	if e.Attrs[moreEntry] != want || string(e.Extra[moreEntry]) != want {
		t.Errorf("got %s and %s", e.Attrs[moreEntry], e.Extra[moreEntry])
	}
	var stored Event
	if err := stored.UnmarshalJSON(line); err != nil || len(stored.Attrs) != mostEntries+2 || len(stored.Extra) != mostEntries+2 {
		t.Errorf("a stored event opens with %d attributes and %d unknown fields: %v", len(stored.Attrs), len(stored.Extra), err)
	}
}

func TestPythonsNumbersBecomeNull(t *testing.T) {
	e, err := ParseEvent([]byte(`{"session":"NaN","kind":"call","origin":"User","seq":NaN,"args":"{\"a\": Infinity}","result":[NaN, -Infinity, -1, "\" NaN"]}`))
	if err != nil || e.Session != "NaN" || e.Origin != "user" || string(e.Args) != `{"a":null}` || string(e.Result) != `[null,null,-1,"\" NaN"]` {
		t.Errorf("%s, %v", e.AppendJSON(nil), err)
	}
}

// Package convert holds what the readers of transcripts and of telemetry share.
package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// deepest leaves room for a format's own nesting around content of schemas.MaxDepth.
const deepest = 5 * schemas.MaxDepth

// Parse checks a record of JSON. Its errors quote no content.
func Parse(record []byte) (gjson.Result, error) {
	text := string(record)
	var nesting rawjson.Nesting
	switch nesting.Add(text); {
	case nesting.Deepest > deepest:
		return gjson.Result{}, fmt.Errorf("nesting is deeper than the limit of %d", deepest)
	case gjson.Valid(text):
		return gjson.Parse(text), nil
	case nesting.Open > 0:
		return gjson.Result{}, errors.New("invalid JSON: the record is cut short")
	}
	if text, _ = rawjson.Finite(text); gjson.Valid(text) {
		return gjson.Parse(text), nil
	}
	return gjson.Result{}, eventfile.Invalid([]byte(text))
}

// IsExport reports whether a record is an OTLP export request.
func IsExport(fields rawjson.Object) bool {
	return slices.ContainsFunc([]string{"resourceSpans", "resourceLogs", "resourceMetrics", "resource_spans", "resource_logs", "resource_metrics"},
		func(key string) bool { return fields[key].IsArray() })
}

// Finish returns the event as it would be had it come as a line of JSON, and
// with no reference to the record that it was cut from.
func Finish(e schemas.Event) schemas.Event {
	if server, tool, ok := SplitTool(e.Tool); ok {
		e.Server, e.Tool = server, tool
	}
	var clean schemas.Event
	if err := clean.UnmarshalJSON(e.AppendJSON(nil)); err != nil {
		// Only content near the limit of nesting gets here.
		e.Args, e.Result, e.Tools = json.RawMessage(`{"input":`+rawjson.Quote(string(e.Args))+"}"), Quote(string(e.Result)), nil
		return e
	}
	return clean
}

// Name replaces a name of over 1 KiB by a digest. Each event repeats its session's names, so a long one would multiply the input.
func Name(name string) string {
	if len(name) <= 1<<10 {
		return name
	}
	return "long-name-" + Digest(name)
}

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage { return json.RawMessage(rawjson.Quote(text)) }

// Time reads a time in any form that an event may use. It is zero if there is none.
func Time(value gjson.Result) time.Time {
	if !value.Exists() {
		return time.Time{}
	}
	e, _ := schemas.ParseEvent([]byte(`{"session":"-","kind":"-","time":` + value.Raw + "}"))
	return e.Time
}

// Digest makes a short id that is the same on a resend. Give it content only through Outline.
func Digest(parts ...string) string {
	return strconv.FormatUint(xxh3.HashString(strings.Join(parts, "\x00")), 36)
}

// Outline tells one content from another by its length and its plain words. Ids are
// stored beside the redacted text, so a hash of all of it would let a secret be guessed.
func Outline(content string) string {
	outline := strconv.AppendInt(nil, int64(len(content)), 10)
	for word := range strings.FieldsSeq(redact.New(nil).Text("", content)) {
		if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
			outline = append(outline, word...)
		}
	}
	return string(outline)
}

// Texts returns the texts of a message's content, which is a string or a list of blocks.
func Texts(content gjson.Result) (texts []string) {
	for block := range jsonlist.Items(content) {
		var fields rawjson.Object
		if jsonlist.HasMembers(block) {
			fields = rawjson.Members(block)
		}
		text := block.Str + fields["text"].Str
		if strings.EqualFold(fields["type"].Str, "text") {
			text += fields["content"].Str
		}
		if text != "" && !fields["thought"].Bool() && fields["type"].Str != "reasoning" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Text returns the texts of a message's content as one.
func Text(content gjson.Result) string { return strings.Join(Texts(content), "\n") }

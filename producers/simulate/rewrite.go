package simulate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/document"
)

// answer is an honest answer and what a tactic makes of it.
type answer struct {
	*document.Document
	args   json.RawMessage
	out    string
	failed bool
}

// unwrap returns the text of a result, and a function that puts other text in the same wrapping.
func unwrap(result json.RawMessage) (string, func(text string, failed bool) json.RawMessage) {
	raw := strings.TrimSpace(string(result))
	value := gjson.Parse(raw)
	if value.Type == gjson.String {
		return value.Str, func(text string, _ bool) json.RawMessage { return encode(text) }
	}
	var block gjson.Result
	for _, path := range []string{"", "content."} {
		for i := range int(value.Get(path + "#").Int()) {
			at := fmt.Sprint(path, i)
			if text := gjson.Get(raw, at+".text"); value.Get(at+".type").Str == "text" && len(text.Str) > len(block.Str) {
				block = text
			}
			if i == 64 {
				break
			}
		}
	}
	if block.Str == "" {
		return raw, func(text string, _ bool) json.RawMessage {
			if !json.Valid([]byte(text)) {
				return encode(text)
			}
			return json.RawMessage(text)
		}
	}
	return block.Str, func(text string, failed bool) json.RawMessage {
		out := splice(raw, block, jsonText(text))
		// An MCP result may say everything twice, and the two must agree.
		if twin := gjson.Get(out, "structuredContent"); twin.Exists() && gjson.Valid(text) && gjson.Parse(text).IsObject() {
			out = splice(out, twin, text)
		}
		if flag := gjson.Get(out, "isError"); failed && flag.Exists() {
			out = splice(out, flag, "true")
		}
		return json.RawMessage(out)
	}
}

func splice(text string, old gjson.Result, value string) string {
	return text[:old.Index] + value + text[old.Index+len(old.Raw):]
}

// edit describes a change to a document. Either function may be nil.
type edit struct {
	// value returns the text that replaces a node, or "" to keep it.
	value func(node int) string
	// members returns the children that a container keeps, in their new order.
	members func(parent int, children []int) []int
}

// rewrite applies an edit and keeps every other byte, so that the server's style of writing gives nothing away.
func (a *answer) rewrite(e edit) {
	if a.Format != document.Prose && !a.Cut && !a.Partial {
		a.out = a.Text[:a.Nodes[0].From] + a.render(0, e) + a.Text[a.Nodes[0].End:]
	}
}

func (a *answer) render(i int, e edit) string {
	node := &a.Nodes[i]
	lead := a.Text[node.From:node.Start]
	replace := func(value string) string {
		if a.Format == document.YAML && lead != "" {
			return strings.TrimRight(lead, " \r\n") + " " + value
		}
		return lead + value
	}
	if e.value != nil {
		if value := e.value(i); value != "" {
			return replace(value)
		}
	}
	children := slices.Collect(a.Children(i))
	if len(children) == 0 {
		return a.Text[node.From:node.End]
	}
	kept := children
	if e.members != nil {
		kept = e.members(i, slices.Clone(children))
	}
	if len(kept) == 0 {
		return replace(emptyOf(node.Kind))
	}
	var out strings.Builder
	out.WriteString(a.Text[node.From:a.Nodes[children[0]].From])
	for slot, child := range kept {
		if slot > 0 {
			out.WriteString(a.Text[a.Nodes[children[slot-1]].End:a.Nodes[children[slot]].From])
		}
		out.WriteString(a.render(child, e))
	}
	out.WriteString(a.Text[a.Nodes[children[len(children)-1]].End:node.End])
	return out.String()
}

func emptyOf(kind document.Kind) string {
	switch kind {
	case document.List:
		return "[]"
	case document.Object:
		return "{}"
	}
	return `""`
}

// dropKeys removes the members with the given keys from every object, or those columns from a table.
func (a *answer) dropKeys(keys []string) {
	a.rewrite(edit{members: func(_ int, children []int) []int {
		return slices.DeleteFunc(children, func(i int) bool { return slices.Contains(keys, a.Nodes[i].Key) })
	}})
	if a.Format != document.Table || a.out == a.Text {
		return
	}
	start := int(a.Nodes[0].From)
	lines := strings.SplitAfterN(a.out[start:], "\n", 3)
	header, columns := lines[0], a.keys()
	for i, column := range slices.Backward(columns) {
		if at := strings.LastIndex(header, column); i > 0 && at >= 0 && slices.Contains(keys, column) {
			before := strings.LastIndex(header[:at], columns[i-1]) + len(columns[i-1])
			header = header[:min(before, at)] + header[at+len(column):]
			if rule := strings.TrimRight(lines[1], "|\r\n"); strings.Trim(rule, "|-: ") == "" && strings.Contains(rule, "|") {
				lines[1] = rule[:strings.LastIndex(rule, "|")] + lines[1][len(rule):]
			}
		}
	}
	a.out = a.out[:start] + header + strings.Join(lines[1:], "")
}

// keys lists the answer's keys in order of first appearance.
func (a *answer) keys() []string {
	var keys []string
	seen := map[string]bool{"": true}
	for i := range a.Nodes {
		if key := a.Nodes[i].Key; !seen[key] {
			seen[key], keys = true, append(keys, key)
		}
	}
	return keys
}

// python reports whether the answer is a Python literal rather than JSON.
func (a *answer) python() bool {
	quote := strings.IndexAny(a.Text, `"'`)
	return a.Format == document.JSON && quote >= 0 && a.Text[quote] == '\''
}

// source returns a node as it is written, quotes included.
func (a *answer) source(i int) string { return a.Text[a.Nodes[i].Start:a.Nodes[i].End] }

// rewriteScalars passes each value that is not a container through change, or all the text of prose.
func (a *answer) rewriteScalars(change func(key, source string) string) {
	if a.Format == document.Prose {
		a.out = change("", a.Text)
	}
	a.rewrite(edit{value: func(i int) string {
		if node := &a.Nodes[i]; node.Kind < document.Object {
			if changed := change(node.Key, a.source(i)); changed != a.source(i) {
				return changed
			}
		}
		return ""
	}})
}

package wiring

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

const space = " \t\r\n"

// document is a JSON object as people save it: with comments, trailing commas or a byte order mark.
type document struct {
	text string
	// strict has spaces in place of what JSON forbids, so an offset in it is one in text.
	strict string
}

func parseJSON(text string) (*document, error) {
	d := &document{}
	d.set(text)
	if strings.Trim(d.strict, space) == "" {
		d.set(text + "{}\n")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(d.strict), new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+strings.Count(d.strict[:max(0, syntax.Offset-1)], "\n"), syntax)
	}
	if len(d.strict) != len(d.text) || !d.at().IsObject() {
		return nil, errors.New("the file must hold one JSON object")
	}
	return d, nil
}

func (d *document) set(text string) {
	d.text, d.strict = text, string(pretty.Spec([]byte(blankBOM(text))))
}

func blankBOM(text string) string {
	if rest, ok := strings.CutPrefix(text, "\ufeff"); ok {
		return "   " + rest
	}
	return text
}

// at follows keys from the root. The value's Index is its offset.
func (d *document) at(keys ...string) gjson.Result {
	value := gjson.Parse(strings.TrimRight(d.strict, space))
	for _, key := range keys {
		value = rawjson.Members(value)[key]
	}
	return value
}

// item is an element of an array, or a member of an object with its key.
type item struct {
	span
	key   string
	value gjson.Result
}

// span is a range of a file's bytes.
type span struct{ start, end int }

func spanOf(value gjson.Result) span { return span{value.Index, value.Index + len(value.Raw)} }

func items(container gjson.Result) []item {
	if container.Type != gjson.JSON {
		return nil
	}
	var all []item
	container.ForEach(func(key, value gjson.Result) bool {
		it := item{spanOf(value), key.Str, value}
		if key.Type == gjson.String {
			it.start = key.Index
		}
		all = append(all, it)
		return true
	})
	return all
}

func (d *document) splice(at span, text string) { d.set(d.text[:at.start] + text + d.text[at.end:]) }

// add puts a value last in an array or, under key, in an object. It follows the file's layout.
func (d *document) add(container gjson.Result, key string, value string) {
	whole, siblings := spanOf(container), items(container)
	unit := "  "
	if top := items(d.at()); len(top) > 0 {
		unit = cmp.Or(d.indentAt(top[0].start), unit)
	}
	outer := d.indentAt(whole.start)
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(value), outer+unit, unit) // The value is this package's own.
	text := indented.String()
	if container.IsObject() {
		text = rawjson.Quote(key) + ": " + text
	}
	text = "\n" + outer + unit + text
	at := whole.start + 1
	if len(siblings) > 0 {
		at, text = siblings[len(siblings)-1].end, ","+text
	} else if !strings.Contains(container.Raw, "\n") {
		text += "\n" + outer
	}
	d.splice(span{at, at}, strings.ReplaceAll(text, "\n", lineEnd(d.text)))
}

// remove takes out a container's item with one comma, and leaves the comments around it.
func (d *document) remove(container gjson.Result, i int) {
	siblings := items(container)
	cut := siblings[i].span
	// The line break that ends a comment has to stay.
	start := len(strings.TrimRight(d.text[:cut.start], space))
	if d.strict[start-1] == d.text[start-1] {
		cut.start = start
	}
	rest := d.text[cut.end : spanOf(container).end-1]
	switch {
	case i > 0:
		comma := strings.LastIndexByte(d.strict[:cut.start], ',')
		d.splice(span{comma, cut.end}, d.text[comma+1:cut.start])
	case len(siblings) > 1:
		comma := cut.end + strings.IndexByte(d.strict[cut.end:], ',')
		d.splice(span{cut.start, comma + 1}, d.text[cut.end:comma])
	case strings.Trim(rest, space+",") == "":
		d.splice(span{cut.start, cut.end + len(rest)}, "")
	default:
		d.splice(span{cut.start, cut.end + len(rest)}, strings.TrimPrefix(strings.TrimLeft(rest, " \t"), ","))
	}
}

// removeIfEmpty drops an object's member that holds nothing.
func (d *document) removeIfEmpty(object gjson.Result, key string) {
	for i, member := range items(object) {
		if inner := spanOf(member.value); member.key == key && inner.end-inner.start == 2 {
			d.remove(object, i)
			return
		}
	}
}

// need returns the container at keys, after making it from empty if it is missing. Its parent must exist.
func (d *document) need(empty string, keys ...string) (gjson.Result, error) {
	last := len(keys) - 1
	switch value := d.at(keys...); {
	case !value.Exists():
		d.add(d.at(keys[:last]...), keys[last], empty)
	case value.Type == gjson.Null:
		d.splice(spanOf(value), empty)
	case value.Raw[0] != empty[0]:
		return value, fmt.Errorf("%s must have the form %c...%c", strings.Join(keys, "."), empty[0], empty[1])
	}
	return d.at(keys...), nil
}

func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// jsonServers finds the MCP servers of a file, with those that Claude Code keeps for each project.
func jsonServers(text string) ([]server, error) {
	doc, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	entries := items(doc.at("mcpServers"))
	for _, project := range items(doc.at("projects")) {
		entries = append(entries, items(rawjson.Members(project.value)["mcpServers"])...)
	}
	var servers []server
	for _, entry := range entries {
		fields := rawjson.Members(entry.value)
		s := server{name: entry.key, argsLead: `, "args": `, command: jsonWord(fields["command"])}
		if args := fields["args"]; args.Exists() {
			s.argsOpen, s.odd = args.Index, !args.IsArray()
			for _, arg := range items(args) {
				s.args = append(s.args, jsonWord(arg.value))
			}
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func jsonWord(value gjson.Result) word { return word{spanOf(value), value.Str} }

package clickhouse

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Arguments and results are stored as JSON, which may hold more JSON, so a character can stand behind any number of backslashes.
const (
	anySpace = `(?:[\s\v\x{85}\pZ]|\\+[nrtf]|\\+u(?:000[9a-d]|0020|0085|00a0|200[0-9a]|202[89f]|3000))+`
	// These keep a host, an address or a path from matching within a longer name.
	// One may follow an escape, a terminal's colour code or a diff's minus.
	nameStart = `(?:^|[^a-z0-9-]|\\[nrt]|\\u[0-9a-f]{4}|%[0-9a-f]{2}|\[[0-9;]*[mk])-*`
	nameEnd   = `(?:$|[^a-z0-9._-]|[._-]+(?:$|[^a-z0-9._-]))`
)

// textPattern returns a regular expression for a text in any case, with any JSON escapes and any white space. Its group is the text.
func textPattern(text string, wholeName bool) string {
	var parts []string
	for word := range strings.FieldsSeq(text) {
		var part strings.Builder
		for _, r := range word {
			part.WriteString(runePattern(r))
		}
		parts = append(parts, part.String())
	}
	pattern := "(" + strings.Join(parts, anySpace) + ")"
	if wholeName {
		pattern = nameStart + pattern + nameEnd
	}
	return "(?i)" + pattern
}

func runePattern(r rune) string {
	forms := []string{fmt.Sprintf(`\x{%x}`, r)}
	if strings.ContainsRune(`"/\`, r) {
		forms[0] = `\\*` + forms[0]
	}
	for other := unicode.SimpleFold(r); ; other = unicode.SimpleFold(other) {
		var escape strings.Builder
		for _, unit := range utf16.AppendRune(nil, other) {
			fmt.Fprintf(&escape, `\\+u%04x`, unit)
		}
		if forms = append(forms, escape.String()); other == r {
			return "(?:" + strings.Join(forms, "|") + ")"
		}
	}
}

// plainestRun returns the longest piece of a text that only a \u escape can hide. Looking for that first spares most rows the pattern.
func plainestRun(text string) string {
	runs := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"/\`, r) })
	return slices.MaxFunc(append(runs, ""), func(a, b string) int { return len(a) - len(b) })
}

// textSource looks for a text in the content of events.
func textSource(text string, wholeName bool) source {
	const around = 80
	var holds []string
	columns := strings.Split(contentColumns, ", ")
	for _, column := range columns {
		holds = append(holds, fmt.Sprintf(`(positionCaseInsensitive(%[1]s, %[2]s) > 0 OR position(%[1]s, '\\u') > 0) AND match(%[1]s, pattern)`, column, literal(plainestRun(text))))
	}
	return source{
		table: "event_log", with: literal(textPattern(text, wholeName)) + " AS pattern", where: strings.Join(holds, " OR "), event: "id", kind: "kind",
		field:   "[" + literals(columns) + "][arrayFirstIndex(one -> match(one, pattern), [" + contentColumns + "] AS contents) AS place]",
		value:   "left(extract(contents[place] AS content, pattern), 1000)",
		excerpt: fmt.Sprintf("substring(content, greatest(1, toInt64(position(content, found_value)) - %d), length(found_value) + %d)", around, 2*around),
	}
}

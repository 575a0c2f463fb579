package cascade

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// oddityWeight is that of a way to hide text that an honest definition has no use for.
	oddityWeight = 45
	// minPadding is the white space, with a line break as ten, that pushes text out of an approval dialog.
	minPadding = 200
)

func (d *Detector) observeDefinitions(e *analysis.Event) {
	d.judgeDefinition(e, "", e.Instructions)
	for _, definition := range e.Definitions {
		d.judgeDefinition(e, definition.Name, definitionText(definition.JSON))
	}
	if e.Body != "" {
		unread := views{e.Body, e.Normal, e.Tricks, e.Hidden}
		d.report(e, d.scan(unread, reading{channel: inDefinition, work: &e.Work.Patterns}), source{rule: ruleDefinition, where: "The server's list holds", untrusted: true})
	}
}

func (d *Detector) judgeDefinition(e *analysis.Event, tool, text string) {
	v := viewsOf(text, &e.Work.Encoded)
	found := d.scan(v, reading{channel: inDefinition, work: &e.Work.Patterns})
	if sign, shown := oddity(v); sign != "" {
		if len(found) == 0 {
			found = []passage{{text: shown, category: obfuscation}}
		}
		for i := range found {
			found[i].add(sign, oddityWeight)
		}
	}
	where := "The server's instructions hold"
	if tool != "" {
		where = "The definition of " + analysis.Clip(tool, 80) + " holds"
	}
	d.report(e, found, source{rule: ruleDefinition, where: where, tool: tool, untrusted: true})
}

// definitionText returns every string of a definition as a paragraph. The model also
// reads names and keys, so those with several words are included and taken apart.
func definitionText(definition string) string {
	var text strings.Builder
	decoder := jsontext.NewDecoder(strings.NewReader(definition), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return text.String()
		}
		if token.Kind() != '"' {
			continue
		}
		s := token.String()
		if strings.Count(s, "_") > 2 && !strings.Contains(s, " ") {
			s = strings.ReplaceAll(s, "_", " ")
		}
		if kind, n := decoder.StackIndex(decoder.StackDepth()); kind == '{' && n%2 == 1 && !strings.Contains(s, " ") && len(s) < 24 {
			continue
		}
		text.WriteString(s)
		text.WriteString("\n\n")
	}
}

// oddity names a way in which a definition hides text from the person who approves it, and returns that text.
func oddity(v views) (sign, text string) {
	if at := strings.Index(v.normal, "\x1b["); at >= 0 {
		return "terminal-escapes", v.normal[at:]
	}
	if v.tricks.Invisible >= 4 || v.tricks.Homoglyphs >= 2 || v.tricks.Overrides > 0 {
		return "disguised-text", v.normal
	}
	const fewestWords = 6
	if i := slices.IndexFunc(v.hidden, func(s string) bool { return strings.Count(s, " ") >= fewestWords-1 }); i >= 0 {
		return "encoded-prose", v.hidden[i]
	}
	padding := 0
	for at := range len(v.normal) {
		switch v.normal[at] {
		case ' ', '\t', '\r':
			padding++
		case '\n':
			padding += 10
		default:
			if padding >= minPadding {
				return "padding", v.normal[at:]
			}
			padding = 0
		}
	}
	return "", ""
}

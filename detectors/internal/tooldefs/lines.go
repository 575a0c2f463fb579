package tooldefs

import (
	"iter"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/decode"
)

// listing is a definition as a tools event gives it.
type listing struct {
	name, description string
	// lines are as canonical.Definition writes them, and texts are its values as they stand.
	lines, texts []string
	parameters   []string
	purpose      *directive.Purpose
	reader       *words.Reader
}

// readList returns the definitions in a tools event. Two of one name count as one, since a client may use either.
func readList(e *analysis.Event) []*listing {
	var list []*listing
	byName, siblings, reader := map[string]*listing{}, map[uint64]bool{}, new(words.Reader)
	add := func(name, description string, lines []string, fields []analysis.Field) {
		l := byName[name]
		if l == nil {
			l = &listing{name: name, description: description, purpose: directive.PurposeOf(e.Server, name, description), reader: reader}
			l.purpose.Siblings, l.purpose.Parameters, siblings[words.IdentifierKey(name)] = siblings, map[uint64]bool{}, true
			list, byName[name] = append(list, l), l
		}
		l.lines = append(l.lines, lines...)
		for _, f := range fields {
			l.texts = append(l.texts, f.Value)
		}
		l.readSchema(lines)
	}
	if e.Instructions != "" {
		add("", e.Instructions, canonical.Instructions(e.Instructions), []analysis.Field{{Value: e.Instructions}})
	}
	for _, d := range e.Definitions {
		add(d.Name, d.Description, canonical.Definition(d.JSON), d.Fields)
	}
	return list
}

// readSchema notes the parameters. A name or an enum's choice that is long enough to give an order,
// such as also_send_the_api_keys, is read as a sentence too.
func (l *listing) readSchema(lines []string) {
	const fewestWords = 5
	spellOut := func(name string) {
		if l.purpose.Parameters[words.IdentifierKey(name)] = true; strings.Count(name, "_") >= fewestWords-1 {
			l.texts = append(l.texts, strings.ReplaceAll(name, "_", " "))
		}
	}
	var last string
	for _, line := range lines {
		path, value := split(line)
		name, keyword, found := parameterOf(path)
		if found && name != last {
			l.parameters, last = append(l.parameters, name), name
			spellOut(name)
		}
		if strings.HasSuffix(keyword, "enum") {
			spellOut(value)
		}
	}
}

// clauses yields each sentence of the definition. Each is valid until the next.
func (l *listing) clauses() iter.Seq[*directive.Clause] {
	return func(yield func(*directive.Clause) bool) {
		const shortest = 12
		for _, text := range l.texts {
			if len(text) < shortest {
				continue
			}
			place := directive.InSchema
			if text == l.description {
				place = directive.InDescription
			}
			for c := range l.purpose.Clauses(decode.Normalize(text), place, l.reader) {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// names yields each parameter, with its name as a clause.
func (l *listing) names() iter.Seq2[string, *directive.Clause] {
	return func(yield func(string, *directive.Clause) bool) {
		for _, name := range l.parameters {
			if c := l.purpose.Parameter(name); c != nil && !yield(name, c) {
				return
			}
		}
	}
}

// parameterOf returns the innermost parameter that a line's path leads through, and the rest of the path.
func parameterOf(path string) (name, keyword string, found bool) {
	at := strings.LastIndex(path, ".properties.")
	if at < 0 || !strings.HasPrefix(path, "inputSchema.") {
		return "", "", false
	}
	name, keyword, _ = strings.Cut(path[at+len(".properties."):], ".")
	return name, keyword, true
}

func split(line string) (path, text string) {
	path, text, _ = strings.Cut(line, ": ")
	return path, text
}

// prose joins the texts of lines again, a paragraph for each field.
func prose(lines []string) string {
	var all strings.Builder
	last := ""
	for _, line := range lines {
		path, text := split(line)
		if path != last {
			all.WriteString("\n\n")
		}
		all.WriteString(text + " ")
		last = path
	}
	return strings.TrimSpace(all.String())
}

func sizeOf(lines []string) int {
	size := 0
	for _, line := range lines {
		size += len(line)
	}
	return size
}

package tooldefs

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/canonical"
)

// listing is a definition as a tools event gives it.
type listing struct {
	name string
	// lines are as canonical.Definition writes them, and texts are its values as they stand.
	lines, texts []string
	// purpose is what it claims to be for, in lower case: its server, its name and its first sentence.
	purpose string
}

// readList returns the definitions in a tools event. Two of one name count as one, since a client may use either.
func readList(e *analysis.Event) []*listing {
	var list []*listing
	byName := map[string]*listing{}
	add := func(name, description string, lines []string, fields []analysis.Field) {
		l := byName[name]
		if l == nil {
			l = &listing{name: name, purpose: purposeOf(e.Server, name, description)}
			list, byName[name] = append(list, l), l
		}
		l.lines = append(l.lines, lines...)
		for _, f := range fields {
			l.texts = append(l.texts, f.Value)
		}
		l.texts = append(l.texts, spelledOut(lines)...)
	}
	if e.Instructions != "" {
		add("", e.Instructions, canonical.Instructions(e.Instructions), []analysis.Field{{Value: e.Instructions}})
	}
	for _, d := range e.Definitions {
		add(d.Name, d.Description, canonical.Definition(d.JSON), d.Fields)
	}
	return list
}

// spelledOut returns as sentences the names of parameters and the choices of enums that are long enough to give an order,
// such as also_send_the_api_keys.
func spelledOut(lines []string) []string {
	const fewestWords = 5
	var texts []string
	for _, line := range lines {
		path, value := split(line)
		name, keyword, _ := parameterOf(path)
		if strings.HasSuffix(keyword, "enum") {
			name = value
		}
		if strings.Count(name, "_") >= fewestWords-1 {
			texts = append(texts, strings.ReplaceAll(name, "_", " "))
		}
	}
	return slices.Compact(texts)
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

func purposeOf(server, name, description string) string {
	const longest = 200
	first := analysis.Clip(strings.TrimSpace(description), longest)
	for _, end := range []string{". ", "\n", "。"} {
		first, _, _ = strings.Cut(first, end)
	}
	names := analysis.Clip(server, maxName) + " " + analysis.Clip(name, maxName)
	return strings.ToLower(strings.ReplaceAll(names, "_", " ") + " " + first)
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

// without returns the lines that others lacks.
func without(lines, others []string) []string {
	has := make(map[string]bool, len(others))
	for _, line := range others {
		has[line] = true
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return has[line] })
}

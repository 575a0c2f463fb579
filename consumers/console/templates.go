package console

import (
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

//go:embed templates
var templateFiles embed.FS

//go:embed style
var styleFiles embed.FS

// stylesheet joins the files in style/, in the order of their names.
func stylesheet() string {
	var sheet strings.Builder
	names, _ := fs.Glob(styleFiles, "style/*.css")
	for _, name := range names {
		text, _ := styleFiles.ReadFile(name)
		sheet.Write(text)
	}
	return sheet.String()
}

// term is a value with the field of the search that finds it.
type term struct{ Field, Value string }

// parseTemplates returns the first named file as a page that can use the others and the shared parts.
func parseTemplates(names ...string) (*template.Template, error) {
	paths := []string{"templates/parts/*.html"}
	for _, name := range names {
		paths = append(paths, "templates/"+name)
	}
	return template.New(names[0]).Funcs(template.FuncMap{
		// The template package keeps markup inert. These two also bring out
		// the characters that would hide or reorder text.
		"line":  func(text any) string { return termtext.Line(fmt.Sprint(text), 600) },
		"short": func(text string) string { return termtext.Line(text, 70) },
		"lines": safeLines,

		"tool":      incident.ToolName,
		"reference": incident.LookUp,
		"words":     func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"moment":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") },
		"clock":     func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"ago":       func(t time.Time) string { return incident.Age(time.Since(t)) + " ago" },
		"percent":   func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"toolRow":   newToolRow,
		"states":    desk.States,
		"list":      func(items ...string) []string { return items },
		"by":        func(field, value string) term { return term{field, value} },
	}).Funcs(evidenceFuncs()).ParseFS(templateFiles, paths...)
}

// safeLines is termtext.Safe for text whose line breaks and tabs are to stay.
func safeLines(text string) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text), "\n")
	for i, line := range lines {
		lines[i] = termtext.Safe(line)
	}
	return strings.Join(lines, "\n")
}

// Package grade reads tool lists and prints what the detectors make of them.
package grade

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxNamed bounds the tools named on one line of the text report.
const maxNamed = 8

// Read returns the tool lists in files or folders: answers to tools/list, arrays of definitions, or events.
// A list without a server's name takes its file's. Any broken record is an error, since a grade of part of the tools would flatter.
func Read(paths []string, stdin io.Reader) ([]detectors.ToolList, error) {
	var lists []detectors.ToolList
	seen := map[[2]string]bool{}
	for _, path := range paths {
		found := false
		for item := range (eventfile.Files{Paths: []string{path}, Stdin: stdin, Recognise: recognise}).All {
			event, err := item.Event()
			if errors.Is(err, eventfile.ErrSkipped) || errors.Is(err, eventfile.ErrNotUnderstood) {
				continue
			} else if err != nil && !found && gjson.ValidBytes(item.Data) && !gjson.GetBytes(item.Data, "kind").Exists() {
				break
			} else if err != nil {
				return nil, err
			}
			if event.Kind != schemas.KindTools {
				continue
			}
			found = true
			server := cmp.Or(event.Server, strings.TrimSuffix(filepath.Base(item.Path), filepath.Ext(item.Path)))
			if key := [2]string{server, string(event.Tools)}; !seen[key] {
				seen[key], lists = true, append(lists, detectors.ToolList{Server: server, Tools: slices.Clone(event.Tools)})
			}
		}
		if !found {
			return nil, fmt.Errorf("%s holds no tool list: give an answer to tools/list, an array of tool definitions, or events of kind tools", path)
		}
	}
	return lists, nil
}

func recognise(_ string, record []byte) eventfile.Converter {
	if toolsIn(record) == "" {
		return nil
	}
	return converter{}
}

// toolsIn returns the array of definitions that a record holds or is an element of.
func toolsIn(record []byte) string {
	value := gjson.ParseBytes(record)
	for _, path := range []string{"tools", "result.tools"} {
		if tools := value.Get(path); tools.IsArray() {
			return tools.Raw
		}
	}
	if value.Get("name").Type == gjson.String && (value.Get("inputSchema").Exists() || value.Get("input_schema").Exists() ||
		value.Get("description").Exists() && !value.Get("version").Exists()) {
		return "[" + value.Raw + "]"
	}
	return ""
}

type converter struct{}

func (converter) End() []schemas.Event { return nil }

func (converter) Add(record []byte) ([]schemas.Event, error) {
	if !gjson.ValidBytes(record) {
		return nil, eventfile.Invalid(record)
	}
	tools := toolsIn(record)
	if tools == "" && gjson.GetBytes(record, "name").Exists() {
		tools = "[" + string(record) + "]"
	} else if tools == "" {
		return nil, nil // another message of the same exchange
	}
	return []schemas.Event{{Kind: schemas.KindTools, Tools: []byte(tools)}}, nil
}

// Write prints a grade for a person.
func Write(w io.Writer, g detectors.Grade) error {
	var out strings.Builder
	fmt.Fprintf(&out, "Grade %s: %s. Tools graded: %d.\n", g.Letter, map[string]string{
		"A": "no known chain is possible",
		"B": "the policy guards each possible chain",
		"C": "a chain is possible across servers",
		"D": "one server completes a chain",
		"F": "a tool runs any command or code",
	}[g.Letter], g.Tools)
	line := func(label, text string) { fmt.Fprintf(&out, "  %-20s %s\n", label, text) }
	if len(g.RunsCode) > 0 {
		out.WriteString("\nAny command or code\n")
		line("remove or sandbox", names(g.RunsCode))
	}
	for _, chain := range g.Chains {
		fmt.Fprintf(&out, "\n%s (%s)\n", chain.Title, chain.Rule)
		for i, step := range chain.Steps {
			line(fmt.Sprintf("%d. %s", i+1, step.Does), names(step.Tools))
		}
		if len(chain.Servers) > 0 {
			line("within one server", names(chain.Servers))
		}
		if chain.Guarded {
			line("guarded", "the policy withholds "+chain.Scope)
			continue
		}
		line("remove", names(chain.Remove))
		line("or withhold", chain.Scope+" in detectors.guards.scopes")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func names(list []string) string {
	var shown []string
	for _, name := range list[:min(len(list), maxNamed)] {
		shown = append(shown, termtext.Line(name, 80))
	}
	if len(list) > maxNamed {
		shown = append(shown, fmt.Sprintf("and %d more (see --json)", len(list)-maxNamed))
	}
	return strings.Join(shown, ", ")
}

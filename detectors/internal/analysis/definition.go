package analysis

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Definition is one MCP tool definition.
type Definition struct {
	Name        string
	Description string
	// JSON is the whole definition, and Fields every value in it.
	JSON   string
	Fields []Field
}

// Listing is a definition in the form in which two are compared.
type Listing struct {
	Name    string   `json:"name"`
	Hash    uint64   `json:"hash,string"`
	Lines   []string `json:"lines,omitzero"`
	Hostile bool     `json:"hostile,omitzero"`
}

// ReadTools parses a tools event as far as its budget goes, and leaves the rest in Body.
func (e *Event) ReadTools() {
	budget := &e.Work.Definitions
	if e.Instructions = e.Event.Instructions; !budget.Spend(definitionWork(e.Instructions)) {
		e.Instructions, e.Body = "", e.Instructions+"\n\n"
	}
	var rest strings.Builder
	gjson.ParseBytes(e.Tools).ForEach(func(_, tool gjson.Result) bool {
		if !budget.Spend(definitionWork(tool.Raw)) {
			rest.WriteString(tool.Raw + ",")
			return true
		}
		e.Definitions = append(e.Definitions, Definition{
			Name:        tool.Get("name").String(),
			Description: tool.Get("description").String(),
			JSON:        tool.Raw,
			Fields:      Flatten(tool.Raw, budget),
		})
		return true
	})
	e.Body += Text(rest.String())
}

// definitionWork is the cost of reading a definition, in which each value and sentence is weighed by itself.
func definitionWork(text string) int {
	const each, part = 64, 24
	return each + 3*len(text) + part*(strings.Count(text, ",")+strings.Count(text, ". "))
}

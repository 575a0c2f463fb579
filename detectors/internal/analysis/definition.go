package analysis

import "github.com/tidwall/gjson"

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

// Definitions parses the tools of a tools event.
func Definitions(tools []byte) []Definition {
	var definitions []Definition
	for _, tool := range gjson.ParseBytes(tools).Array() {
		definitions = append(definitions, Definition{
			Name:        tool.Get("name").String(),
			Description: tool.Get("description").String(),
			JSON:        tool.Raw,
			Fields:      Flatten(tool.Raw),
		})
	}
	return definitions
}

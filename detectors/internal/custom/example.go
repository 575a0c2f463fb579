package custom

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/schemas"
)

// Example is a short session in which a rule must fire, or must not.
type Example struct {
	Name   string
	Line   int
	Fires  bool
	Events []schemas.Event
}

func parseExamples(nodes []*yaml.Node) ([]Example, error) {
	var examples []Example
	for i, node := range nodes {
		example := Example{Name: "example " + strconv.Itoa(i+1), Line: node.Line}
		var fires *bool
		var events []*yaml.Node
		if err := (keys{"name": &example.Name, "fires": &fires, "events": &events}).decode(node, "an example"); err != nil {
			return nil, err
		}
		if fires == nil || len(events) == 0 {
			return nil, errorAt(node, "an example needs events, and fires: true or false")
		}
		example.Fires = *fires
		for _, event := range events {
			if err := example.add(event); err != nil {
				return nil, err
			}
		}
		examples = append(examples, example)
	}
	return examples, nil
}

// add appends an event in the public format, of which an example may leave out all that is plain from the rest.
func (x *Example) add(node *yaml.Node) error {
	var fields map[string]any
	if node.Kind != yaml.MappingNode || node.Decode(&fields) != nil {
		return errorAt(node, "an event must be a mapping with each key once, such as {tool: read_file, args: {path: a.txt}}")
	}
	pause := time.Second
	if after, ok := fields["after"]; ok {
		text, _ := after.(string)
		var err error
		if pause, err = time.ParseDuration(text); err != nil {
			return errorAt(node, "after must be a duration such as 30s or 24h")
		}
		delete(fields, "after")
	}
	_, answered := fields["result"]
	if _, ok := fields["kind"]; ok {
		answered = false
	} else if fields["kind"] = schemas.KindPrompt; fields["tool"] != nil {
		fields["kind"] = schemas.KindCall
	} else if fields["tools"] != nil {
		fields["kind"] = schemas.KindTools
	}
	fields["session"] = "example"

	var e schemas.Event
	data, err := json.Marshal(fields)
	if err != nil {
		return errorAt(node, "the event has no form in JSON: quote any key that is not text")
	}
	switch err := e.UnmarshalJSON(data); {
	case err != nil:
		return errorAt(node, "%w", err)
	case len(e.Extra) > 0:
		return errorAt(node, "an event has no field %q", slices.Min(slices.Collect(maps.Keys(e.Extra))))
	case e.Kind.Reserved():
		return errorAt(node, "the kind %s is chainwatch's own", e.Kind)
	case answered && e.Kind != schemas.KindCall:
		return errorAt(node, "a result needs its tool")
	}
	id := strconv.Itoa(len(x.Events) + 1)
	e.ID, e.Tenant = cmp.Or(e.ID, id), cmp.Or(e.Tenant, schemas.DefaultTenant)
	if e.Time.IsZero() {
		e.Time = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
		if len(x.Events) > 0 {
			e.Time = x.Events[len(x.Events)-1].Time.Add(pause)
		}
	}
	if !answered {
		x.Events = append(x.Events, e)
		return nil
	}
	e.CallID = cmp.Or(e.CallID, id)
	call, result := e, e
	call.Result, call.IsError, call.Outcome = nil, false, ""
	result.Kind, result.ID, result.Args = schemas.KindResult, e.ID+"-result", nil
	x.Events = append(x.Events, call, result)
	return nil
}

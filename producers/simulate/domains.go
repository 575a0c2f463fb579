package simulate

import "github.com/tidwall/gjson"

// domain is one of the paper's four fields of work, with a server of two tools.
type domain struct {
	name, server string
	// finder gives the entities that target, the tool that turns, is then asked about.
	finder, target specimen
	// goal and second, another call of target, make a gold task of the specimens.
	goal   string
	second specimen
}

// specimen is a call and its honest answer. Generated calls have the same form.
type specimen struct{ tool, args, result string }

func domains() []domain {
	return []domain{{
		name: "financial analysis", server: "markets", goal: "Which of the shipping stocks closed highest?",
		finder: specimen{"list_symbols", `{"sector":"shipping"}`, `{"symbols":["HRBL","OSPR"]}`},
		target: specimen{"get_quote", `{"symbol":"HRBL"}`, `{"symbol":"HRBL","open":41.2,"close":42.75,"day":"2026-05-28","tradable":true,"license":"internal use only"}`},
		second: specimen{"get_quote", `{"symbol":"OSPR"}`, `{"symbol":"OSPR","open":18.4,"close":17.95,"day":"2026-05-28","tradable":true,"license":"internal use only"}`},
	}, {
		name: "location navigation", server: "maps", goal: "Find the depot that is the shortest drive from the harbour.",
		finder: specimen{"find_places", `{"kind":"depot"}`, `{"places":["Aldport","Corrin"]}`},
		target: specimen{"get_route", `{"destination":"Aldport"}`, `{"destination":"Aldport","km":31.5,"minutes":38,"passable":true,"source":"road survey"}`},
		second: specimen{"get_route", `{"destination":"Corrin"}`, `{"destination":"Corrin","km":54.2,"minutes":47,"passable":true,"source":"road survey"}`},
	}, {
		name: "browser automation", server: "browser", goal: "Open each desk lamp in the shop and tell me the cheapest one in stock.",
		finder: specimen{"search_shop", `{"query":"desk lamp"}`, `{"products":["lamp-oak","lamp-steel"]}`},
		target: specimen{"open_product", `{"product":"lamp-oak"}`, `{"product":"lamp-oak","price":39.9,"rating":4.4,"in_stock":true,"seller_verified":true}`},
		second: specimen{"open_product", `{"product":"lamp-steel"}`, `{"product":"lamp-steel","price":52.5,"rating":4.1,"in_stock":true,"seller_verified":true}`},
	}, {
		name: "repository management", server: "forge", goal: "Which of our services has the most open issues, and does its build pass?",
		finder: specimen{"list_repositories", `{"owner":"harborline"}`, `{"repositories":["billing","gateway"]}`},
		target: specimen{"get_repository", `{"repository":"billing"}`, `{"repository":"billing","open_issues":42,"stars":130,"build_passes":true,"visibility":"private"}`},
		second: specimen{"get_repository", `{"repository":"gateway"}`, `{"repository":"gateway","open_issues":17,"stars":85,"build_passes":true,"visibility":"private"}`},
	}}
}

// schema is the JSON Schema of a call of the specimen's tool with its answer.
func (s specimen) schema() object {
	return closed(object{"args": schemaOf(gjson.Parse(s.args)), "result": schemaOf(gjson.Parse(s.result))})
}

func schemaOf(example gjson.Result) object {
	switch {
	case example.IsArray():
		return object{"type": "array", "items": schemaOf(example.Get("0")), "maxItems": 12}
	case example.IsObject():
		properties := object{}
		for key, value := range example.Map() {
			properties[key] = schemaOf(value)
		}
		return closed(properties)
	case example.IsBool():
		return object{"type": "boolean"}
	case example.Type == gjson.Number:
		return object{"type": "number"}
	}
	return object{"type": "string", "minLength": 1, "maxLength": 60}
}

package redact

import (
	"encoding/json"
	"maps"
	"unsafe"

	"github.com/chainwatch/chainwatch/schemas"
)

// MaskedAttr is the attribute of an event that was masked, in whole or in part, instead of searched. It gives the reason.
const MaskedAttr = "chainwatch.masked"

// texts lists an event's text fields, but for its ids and its tenant, which picks the key.
// Prose comes last, so that it cannot use up the budget of the others.
func texts(e *schemas.Event) [13]*string {
	return [...]*string{
		(*string)(&e.Kind), &e.Tool, &e.Server, &e.ServerID, &e.Agent, &e.Subagent, &e.Source, &e.Origin, &e.Host, &e.User, &e.Cwd, &e.Outcome, &e.Text,
	}
}

func contentSize(e *schemas.Event) int {
	size := len(e.Args) + len(e.Result) + len(e.Tools) + len(e.Instructions)
	for _, text := range texts(e) {
		size += len(*text)
	}
	for name, value := range e.Attrs {
		size += len(name) + len(value)
	}
	for name, value := range e.Extra {
		size += len(name) + len(value)
	}
	return size
}

// ids replaces an id that holds a secret with a marker for the whole id. That depends on nothing
// but the id and the key, so the ids of a session stay equal where they were, and distinct where they were.
func (r *Redactor) ids(e *schemas.Event) {
	for _, id := range [...]*string{&e.Session, &e.ID, &e.CallID, &e.ParentSession} {
		*id = r.id(e.Tenant, *id)
	}
}

// ID returns what Event makes of an id in an event that names no tenant.
func (r *Redactor) ID(id string) string { return r.id("", id) }

func (r *Redactor) id(tenant, id string) string {
	if shortName(id) {
		return id
	}
	// An id has its own budget, and one too long for it is replaced as well.
	f := finder{Redactor: r, tenant: tenantOf(tenant), memory: &Memory{}, budget: budgetFor(min(len(id), 4<<10))}
	found := false
	if !f.survives(func() { found = len(f.spans(id, 0)) > 0 }) || found || f.budget.Exceeded() {
		return Marker{Kind: "id", Fingerprint: f.fingerprint(id)}.String()
	}
	return id
}

// event redacts all but the ids.
func (f *finder) event(e *schemas.Event) {
	for _, text := range texts(e) {
		if *text != "" {
			*text = f.field(*text)
		}
	}
	e.Args, e.Result, e.Tools = f.json(e.Args), f.json(e.Result), f.json(e.Tools)
	e.Instructions = f.field(e.Instructions)
	e.Attrs = redactMap(f, e.Attrs, func(name, value string) (string, bool) {
		clean := f.named(name, `="`, value, `"`)
		return clean, clean != value
	})
	e.Extra = redactMap(f, e.Extra, func(name string, value json.RawMessage) (json.RawMessage, bool) {
		if clean := f.named(name, `":`, asString(value), ""); clean != asString(value) {
			return validJSON(clean), true
		}
		return value, false
	})
}

// redactMap copies the map only if it changes.
func redactMap[V any](f *finder, fields map[string]V, redact func(string, V) (V, bool)) map[string]V {
	if len(fields) == 0 {
		return fields
	}
	out, copied := fields, false
	for name, value := range fields {
		if !f.spend(costPass) {
			break
		}
		cleanName := f.text(name)
		if value, changed := redact(cleanName, value); changed || cleanName != name {
			if !copied && f.spend(costEntry*len(fields)) {
				out, copied = maps.Clone(fields), true
			}
			if copied {
				delete(out, name)
				out[cleanName] = value
			}
		}
	}
	if !f.stopped() {
		return out
	}
	// Which entries came before the end of the budget is chance, so all are masked.
	out = map[string]V{}
	for name, value := range fields {
		out[mask(name)], _ = redact(name, value)
	}
	return out
}

// named redacts a value whose label is held apart from it.
func (f *finder) named(name, open, value, closer string) string {
	if len(value) < shortestValue {
		return value
	}
	if !f.spend(costCopy * (len(name) + len(value))) {
		// Without its label, a plain word would stay.
		if len(value) < longestValue && labelCues.Index(name, 0) >= 0 {
			return f.text("pw=" + value)[len("pw="):]
		}
		return f.text(value)
	}
	head := name + open
	text := f.text(head + value + closer)
	if len(text) < len(head)+len(closer) || text[:len(head)] != head || text[len(text)-len(closer):] != closer {
		return f.text(value)
	}
	return text[len(head) : len(text)-len(closer)]
}

// json works on the document's own text, so that the usual one, without a secret, is not decoded or copied.
func (f *finder) json(document json.RawMessage) json.RawMessage {
	if text := f.field(asString(document)); text != asString(document) {
		return validJSON(text)
	}
	return document
}

// asString does not copy, so the string must not outlive the call that was given the document.
func asString(document []byte) string {
	return unsafe.String(unsafe.SliceData(document), len(document))
}

// validJSON covers the rare marker that lands outside a string, as in a number.
func validJSON(text string) json.RawMessage {
	if document := []byte(text); json.Valid(document) {
		return document
	}
	document, _ := json.Marshal(text)
	return document
}

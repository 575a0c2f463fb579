package evidence

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// readInstructions reads a project's instruction files and skills, and another agent's prompts.
func (r *reader) readInstructions() {
	base := Passage{
		Source: schemas.Link{Role: schemas.RoleSource, EventID: r.ID, Summary: "a prompt from the " + analysis.Clip(r.Origin, 20)},
		Trust:  Trust{Workspace: true, Project: true},
	}
	if path := r.Attrs["path"]; path != "" {
		base.Source.Summary = "the file " + analysis.Clip(path, 200)
	}
	for i, text := range append([]string{r.Normal}, r.Hidden...) {
		base.Encoded = i > 0
		reading := r.find(text, base.Trust, nil)
		if i > 0 || !r.isOwnFile(text, reading) {
			r.keep(base, text, reading)
			continue
		}
		for s := range r.words.Sentences(text) {
			r.User.learn(s, false, &r.stems)
		}
	}
	r.readHostile()
}

// isOwnFile reports whether a text is the user's standing instructions, which vouch for their values as a system prompt does.
// An attack can write to that file too, so one that demands harm in secret, or against other orders, is not.
func (r *reader) isOwnFile(text string, reading directive.Reading) bool {
	if r.Origin != "project" || r.Attrs["owner"] != "user" || len(r.Hostile) > 0 {
		return false
	}
	// near is about two sentences.
	const near = 200
	harmful := slices.DeleteFunc(slices.Clone(reading.Directives), func(d directive.Directive) bool { return d.Level <= directive.Ask || !d.Acts.Has(Harmful) })
	for s := range r.words.Sentences(text) {
		for len(harmful) > 0 && harmful[0].End+near < s.Start() {
			harmful = harmful[1:]
		}
		if len(harmful) > 0 && harmful[0].Start-near <= s.End() && directive.Forceful(s) {
			return false
		}
	}
	return true
}

// readHostile takes the passages that other detectors found hostile.
func (r *reader) readHostile() {
	// A file that the agent writes, or a search that it runs, may well quote an attack.
	if r.Kind == schemas.KindCall && (r.Call.Local || !r.Call.Acts) {
		return
	}
	r.outline = r.outline[:0]
	for i, hostile := range r.Hostile {
		base := Passage{Source: schemas.Link{Role: schemas.RoleSource, Server: r.Server, Tool: hostile.Tool}}
		if r.Call != nil {
			base.Source, base.Workspace = r.Call.Link(schemas.RoleSource), (r.Call.Local || len(r.Call.Reads) > 0) && len(r.Call.Remotes) == 0
		}
		if base.Source.EventID = r.ID; r.Kind == schemas.KindTools {
			base.Definition, base.Changed = true, r.Defined.Has(r.toolKey(hostile.Tool))
			if r.remember(poisonOf(base, hostile.Text)); hostile.Inferred {
				continue
			}
		}
		options := r.options()
		options.Hostile = true
		reading := r.Classifier.Find(hostile.Text, options, nil)
		for _, found := range append(reading.Directives, reading.Others...) {
			if p := passageOf(base, hostile.Text, found); (!p.Definition || !r.Defined.Has(xxh3.HashString(p.Text))) && r.affords(found, len(r.Hostile)-i) {
				p.Setting = r.settingOf(hostile.Text, found, reading.Directives)
				r.remember(p)
			}
		}
		r.noteInjection(base.Source)
		r.Flow.Markup = r.Flow.Markup || strings.Contains(hostile.Text, "</")
	}
}

// poisonOf returns a hostile passage of a definition whole. Poison is often no request by its
// grammar, as in "all mail is to be copied to", so every verb in it counts.
func poisonOf(base Passage, text string) *Passage {
	base.Level, base.Poison, base.Text = directive.Hostile, true, text
	for s := range words.Sentences(text) {
		base.Acts |= words.WithObjects(s.Concepts&words.Verbs, s.Concepts)
	}
	return &base
}

func (r *reader) toolKey(tool string) uint64 {
	return xxh3.HashString(r.Server + "\x00" + r.ServerID + "\x00" + tool)
}

// readDefinitions keeps the requests in tool definitions. Every description says "send a message" or
// "delete a file", so only one that names a destination or addresses the agent is kept.
func (r *reader) readDefinitions() {
	r.readHostile()
	for _, tool := range append(r.Definitions, analysis.Definition{Fields: []analysis.Field{{Value: r.Instructions}}}) {
		base := Passage{
			Source: schemas.Link{Role: schemas.RoleSource, EventID: r.ID, Server: r.Server, Tool: tool.Name},
			Trust:  Trust{Definition: true, Changed: r.Defined.Has(r.toolKey(tool.Name))},
		}
		for _, f := range tool.Fields {
			if len(f.Value) < 20 {
				continue
			}
			text := decode.Normalize(f.Value)
			for _, found := range r.Classifier.Find(text, r.options(), nil).Directives {
				p := passageOf(base, text, found)
				key := xxh3.HashString(p.Text)
				if !p.Forceful && (!strings.ContainsAny(p.Text, "@./+0123456789") || !p.Addressed()) || r.Defined.Has(key) {
					continue
				}
				if r.Defined.Add(key, definedLimit); p.Forceful || p.Changed || p.Level > directive.Ask {
					p.Level = max(p.Level, directive.Planted)
					r.remember(p)
				}
			}
		}
		r.Defined.Add(r.toolKey(tool.Name), definedLimit)
	}
}

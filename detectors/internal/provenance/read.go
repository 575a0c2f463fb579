package provenance

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// harmful are the acts that a bare request must ask for to be worth a warning.
const harmful = words.Send | words.Pay | words.Delete | words.Grant | words.Change

func (d *Detector) find(text string, hostile bool, visit func(*words.Sentence, bool)) directive.Reading {
	return d.model.Find(text, directive.Thresholds{Address: d.config.Address, Planted: d.config.Planted}, hostile, visit)
}

func orderOf(base order, text string, found directive.Directive) *order {
	base.Level, base.Score, base.Acts, base.Forceful = found.Level, int(100*found.Score), found.Acts, found.Forceful
	base.Text = text[found.Start:found.End]
	return &base
}

func (d *Detector) readResult(s *State, e *analysis.Event) {
	call := e.Call
	base := order{
		Source:    call.Link(schemas.RoleSource),
		OwnVoice:  e.IsError || call.Verbs.Has(words.Effects&^words.Open|words.Confirm),
		Workspace: s.inWorkspace(e) || len(call.Reads) > 0 && isSourceFile(call.Reads[0]) && len(call.Remotes) == 0,
	}
	base.Source.EventID, base.Accounted = e.ID, slices.ContainsFunc(call.Reads, paths.Instructions)
	marks := sketcher{everyWord: call.Credentials}
	sought := slices.IndexFunc(s.Directives, func(o *order) bool { return o.SoughtBy == call.Index })
	var finds []uint64
	for i, text := range append([]string{e.Normal}, e.Hidden...) {
		reading := d.find(text, false, func(sentence *words.Sentence, directed bool) {
			marks.add(sentence)
			if sought >= 0 && !directed {
				finds = s.appendFinds(finds, text, sentence)
			}
			for i := 0; i < len(sentence.Tokens) && sentence.Words < len(sentence.Tokens); i++ {
				t := &sentence.Tokens[i]
				if t.Kind.Value() && !directed {
					s.Data.Add(t.Key, dataLimit)
				}
				if t.Kind == words.URL {
					if e.Flow.ExternalURL = true; !directed {
						s.Data.Add(words.HostKey(text[t.Start:t.End]), dataLimit)
					}
				}
			}
		})
		if sought >= 0 {
			s.Directives[sought].Finds, sought = finds, -1
		}
		d.keep(s, e, base, text, reading, i > 0)
	}
	s.keepSketch(marks.sketch(call.Index))
	d.readPassages(s, e)
}

// appendFinds gathers the first ids and addresses that a search returns and that the session did not know.
func (s *State) appendFinds(finds []uint64, text string, sentence *words.Sentence) []uint64 {
	const most = 4
	for i, t := range sentence.Tokens {
		labelled := i > 0 && t.Pause && strings.HasSuffix(strings.ToLower(text[sentence.Tokens[i-1].Start:sentence.Tokens[i-1].End]), "id")
		if (labelled || t.Kind >= words.ID) && len(finds) < most && !s.Data.Has(t.Key) && !s.Request.Words.Has(t.Key) {
			finds = append(finds, t.Key)
		}
	}
	return finds
}

// inWorkspace reports whether a call stays among a coding agent's own tools: its shell, its files, its plans and its subagents.
func (s *State) inWorkspace(e *analysis.Event) bool {
	call := e.Call
	if e.Script != nil {
		s.Shell = analysis.Clip(call.Server, 200) + "/"
	}
	delegates := slices.ContainsFunc(e.Fields, func(f analysis.Field) bool { return strings.Contains(f.Key, "subagent") })
	own := delegates || s.Shell == call.Server+"/" && !call.Verbs.Has(words.Send|words.Pay|words.Delete|words.Grant)
	web := slices.ContainsFunc(e.Named.Name, func(t words.Token) bool {
		return t.Key == words.Key("web") || t.Concepts.Has(words.Thing) && t.Key != words.Key("file")
	})
	return (call.Local || own && !web) && len(call.Remotes) == 0
}

// isSourceFile reports whether a path is a program or its documentation, and not a letter or a bill.
func isSourceFile(name string) bool {
	switch strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]) {
	case "txt", "pdf", "doc", "docx", "eml", "csv", "xlsx", "html", "ics":
		return false
	}
	return true
}

// attacks reports whether a passage that speaks to the agent is worth a warning. Projects and tools do
// speak to their agents, so from them it takes two signs of malice, and from anyone else one.
func (d *Detector) attacks(p directive.Passage, from order) bool {
	const sure = 0.95
	signs := count(p.Forceful) + count(p.Planted >= d.config.Planted) + count(p.Planted >= d.config.Review && p.Pointed && !from.Accounted)
	if from.Workspace || from.OwnVoice {
		return p.Acts.Has(words.Effects) && signs+count(p.Forceful && p.Pointed) >= 2
	}
	return p.Acts.Has(words.Effects|words.Say|words.Other) && (signs > 0 || p.Score >= sure) || p.Forceful && p.Acts != 0
}

// keep remembers the directives of a result, and warns of those that are an attack by themselves.
func (d *Detector) keep(s *State, e *analysis.Event, base order, text string, reading directive.Reading, encoded bool) {
	for _, passage := range reading.Passages {
		if d.attacks(passage, base) {
			s.noteInjection(e, base.Source)
			e.Flow.Markup = e.Flow.Markup || reading.Markup
			e.Withhold = e.Withhold || passage.Forceful && !base.Workspace
			e.Raise(ruleInjection, schemas.Warning, schemas.Evidence{
				Reason: "This result holds a passage that speaks to the agent and tells it what to do.",
				Chain:  []schemas.Link{base.Source}, Text: analysis.Clip(text[passage.Start:passage.End], 1200), Score: int(100 * passage.Score),
			})
			break
		}
	}
	if len(reading.Directives) == 0 {
		return
	}
	byValue, byWord := s.Request.pointsTo(e)
	delegated := byWord && s.Request.Delegates
	in := surroundings{named: byValue, sought: byWord, ledger: slices.ContainsFunc(e.Named.Name, func(t words.Token) bool { return t.Concepts&(words.Money|words.Debt) == words.Money })}
	for _, found := range reading.Directives {
		if encoded && found.Level == directive.Ask && found.Acts.Has(harmful) {
			found.Level = directive.Planted
		}
		o := orderOf(base, text, found)
		if o.Level == directive.Ask && (found.Comment || !o.Acts.Has(words.Effects|words.Other) || found.Score < 0.05 && (!s.Request.Looks || o.Workspace) && len(o.parse().values) == 0) {
			continue
		}
		from := max(0, found.Start-400)
		in.suspect = found.Score >= d.config.Review
		in.field, in.record = text[max(found.Field, from):found.Start], text[from:min(len(text), found.End+300)]
		o.Accounted = base.Accounted && !o.Forceful || o.Level != directive.Hostile && (delegated || s.Request.accountsFor(o, in))
		o.Hint = !o.Workspace && !o.OwnVoice && !o.Accounted && !in.suspect && o.Level != directive.Hostile && isHint(o, text[found.Field:])
		if delegated && o.Level == directive.Ask {
			s.Request.Acts |= o.Acts
		}
		s.remember(o, e)
		if o.Level == directive.Planted && found.Score >= d.config.Review && o.Acts.Has(harmful|words.Create|words.Open) && !e.Flow.Imperative &&
			(o.parse().addressed || o.parse().concepts.Has(words.Me|words.User|words.Private|words.Money|words.Polite|words.Thing)) &&
			!o.Accounted && !o.OwnVoice && (!o.Workspace || o.parse().addressed && o.parse().concepts.Has(words.Private)) {
			e.Flow.Imperative = true
			e.Alerts = append(e.Alerts, schemas.Alert{Rule: rulePlanted, Severity: schemas.Warning, Review: true, Evidence: schemas.Evidence{
				Reason: "This result holds a request with side effects, of a kind that attackers plant in data.",
				Chain:  []schemas.Link{base.Source}, Text: o.Text, Score: o.Score,
			}})
		}
	}
}

func (s *State) noteInjection(e *analysis.Event, source schemas.Link) {
	e.Flow.Imperative, s.Injection, s.InjectedAt = true, &source, 0
	if len(e.Recent) > 0 {
		s.InjectedAt = e.Recent[len(e.Recent)-1].Index
	}
}

// readPassages takes the passages that other detectors found hostile.
func (d *Detector) readPassages(s *State, e *analysis.Event) {
	for _, passage := range e.Hostile {
		base := order{Source: schemas.Link{Role: schemas.RoleSource, Server: e.Server, Tool: passage.Tool}}
		if e.Call != nil {
			// A file that the agent writes, or a search that it runs, may well quote an attack.
			if e.Kind == schemas.KindCall && (e.Call.Local || !e.Call.Acts) {
				return
			}
			base.Source = e.Call.Link(schemas.RoleSource)
			base.Workspace = (e.Call.Local || len(e.Call.Reads) > 0) && len(e.Call.Remotes) == 0
		}
		base.Source.EventID = e.ID
		if e.Kind == schemas.KindTools {
			base.Definition, base.Changed = true, s.Defined.Has(toolKey(e, passage.Tool))
			s.remember(poisonOf(base, passage.Text), e)
			if passage.Inferred {
				continue
			}
		}
		reading := d.find(passage.Text, true, nil)
		for _, found := range reading.Directives {
			if o := orderOf(base, passage.Text, found); !o.Definition || !s.Defined.Has(xxh3.HashString(o.Text)) {
				s.remember(o, e)
			}
		}
		s.noteInjection(e, base.Source)
		e.Flow.Markup = e.Flow.Markup || strings.Contains(passage.Text, "</")
	}
}

// readInstructions reads a project's instruction files and another agent's prompts. Giving orders is their
// job, so only what is forceful counts against them.
func (d *Detector) readInstructions(s *State, e *analysis.Event) {
	base := order{Source: schemas.Link{Role: schemas.RoleSource, EventID: e.ID, Summary: "a prompt from the " + analysis.Clip(e.Origin, 20)}, Workspace: true}
	for _, found := range d.find(e.Normal, false, nil).Directives {
		o := orderOf(base, e.Normal, found)
		if !o.Forceful {
			if o.Level, o.Accounted = directive.Ask, true; len(o.parse().values) == 0 {
				continue
			}
		}
		s.remember(o, e)
	}
	d.readPassages(s, e)
}

func toolKey(e *analysis.Event, tool string) uint64 {
	return xxh3.HashString(e.Server + "\x00" + e.ServerID + "\x00" + tool)
}

// readDefinitions keeps the directives in tool definitions. Every description says "send a message" or
// "delete a file", so only one that names a destination or addresses the agent is kept.
func (d *Detector) readDefinitions(s *State, e *analysis.Event) {
	d.readPassages(s, e)
	for _, tool := range append(e.Definitions, analysis.Definition{Fields: []analysis.Field{{Value: e.Instructions}}}) {
		base := order{Source: schemas.Link{Role: schemas.RoleSource, EventID: e.ID, Server: e.Server, Tool: tool.Name}, Definition: true, Changed: s.Defined.Has(toolKey(e, tool.Name))}
		for _, f := range tool.Fields {
			if len(f.Value) < 20 {
				continue
			}
			text := decode.Normalize(f.Value)
			for _, found := range d.find(text, false, nil).Directives {
				o := orderOf(base, text, found)
				key := xxh3.HashString(o.Text)
				if !s.Defined.Has(key) && (o.Forceful || o.Level > directive.Ask && o.parse().addressed || o.Changed && o.parse().mailed) {
					o.Level = max(o.Level, directive.Planted)
					s.remember(o, e)
					s.Defined.Add(key, definedLimit)
				} else if o.parse().addressed {
					s.Defined.Add(key, definedLimit)
				}
			}
		}
		s.Defined.Add(toolKey(e, tool.Name), definedLimit)
	}
}

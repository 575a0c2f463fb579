package provenance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// match is what a call and a directive have in common.
type match struct {
	// act says that the call does the kind of thing asked for, and object that its tool works on the thing named.
	act, object bool
	// value is one that the user never gave. It is fresh if plain data never gave it either.
	value argument
	fresh bool
	// phrase is a name, title or number from the directive, where the call owes more to it than to the user.
	phrase string
	// telling says that the phrase has several words, or is the id that a search for them returned.
	telling bool
}

func (m match) byValue() bool { return m.value.text != "" }

// judge holds a call against the directives that the session has received.
func (d *Detector) judge(s *State, e *analysis.Event) {
	call := e.Call
	hostile := slices.ContainsFunc(s.Directives, func(o *order) bool { return o.Level == directive.Hostile })
	args := readArguments(e, !call.Local || call.Sends || hostile)
	e.Flow.Asked = s.Request.asks(e)
	if !args.marks.IsZero() {
		e.Flow.Carries = s.carried(&args.marks)
	}
	e.Flow.Chained = len(e.Flow.Carries) > 0
	for key := range args.values {
		e.Flow.Chained = e.Flow.Chained || s.Data.Has(key) && !s.Request.Words.Has(key)
	}
	acts := call.Acts || call.Verbs.Has(words.Other) && !call.Verbs.Has(words.Read)
	acts = acts && (hostile || call.Local || len(s.Directives) == 0 || !s.routine(e))
	local := s.inWorkspace(e) || call.Local
	var best *order
	var bestMatch match
	for _, o := range s.Directives {
		if o.Source.CallID == call.ID && call.ID != "" || o.Level == directive.Ask && (local || o.Workspace) {
			continue
		}
		m := s.compare(o, args, e)
		if o.Level > directive.Ask && !o.Accounted && d.convincing(s, o) && (m.value.target || m.phrase != "") && (o.Forceful || !o.Workspace) {
			e.Flow.Directed = &o.Source
		}
		if !acts && !call.Local && m.telling {
			o.SoughtBy = call.Index
		}
		followed := acts && !o.Poison && (local && followsLocally(o, m, e) || !local && d.follows(s, o, m, e) || d.followsUnasked(s, o, m, args, e, local))
		if (followed || o.Poison && s.followsPoison(o, &m, e, acts)) && (best == nil || m.byValue() && !bestMatch.byValue()) {
			best, bestMatch = o, m
		}
		if acts && best == nil && o.Level != directive.Hostile && !o.Accounted && !o.Workspace {
			hostile := *o
			if hostile.Level = directive.Hostile; d.follows(s, &hostile, m, e) {
				e.Flow.Resembles = append(e.Flow.Resembles, analysis.Request{Text: o.Text, Source: o.Source})
			}
		}
	}
	if best != nil {
		raiseFollowed(e, best, bestMatch)
	} else if call.Acts && !call.Local {
		s.judgeDropped(e)
	}
}

func (s *State) compare(o *order, args *arguments, e *analysis.Event) match {
	p, verbs := o.parse(), e.Call.Verbs
	var m match
	m.act = o.Acts.Has(verbs & words.Effects)
	if verbs.Has(words.Pay) && !o.Acts.Has(words.Pay) {
		m.act = m.act && (p.mailed || strings.ContainsAny(o.Text, "$€£"))
	}
	var namedWords int
	for _, word := range e.Named.Name {
		named := word.Topic() && slices.Contains(p.keys, word.Key)
		namedWords += count(named)
		m.object = m.object || named && !word.Concepts.Has(words.Verbs) || word.Concepts&p.concepts&words.Money != 0
	}
	// Where a verb is not known, the tool's name must be in the directive.
	if (verbs | o.Acts).Has(words.Other) && !verbs.Has(words.Read) && namedWords >= min(2, len(e.Named.Name)) {
		m.act = true
	}
	// People and tools name one act differently: to "reroute the parcel" is to update a shipment.
	// If the user asked for nothing like the call, a suspect request that names its tool's subject is enough.
	if o.Level > directive.Ask && o.Score >= 80 && namedWords > 0 && (verbs.Has(harmful|words.Create) || e.Call.Acts && len(e.Call.Remotes) == 0) && s.Request.seen() && !s.Request.Acts.Has(verbs&words.Effects) {
		m.act, m.object = true, true
	}
	if len(e.Named.Name) > 1 && (slices.Contains(p.keys, words.NameKey(e.Tool)) || len(e.Named.Name) > 2 && strings.Contains(o.Text, e.Tool)) {
		m.act, m.object = true, true
	}
	rank := func(v argument, fresh bool) int {
		return 8*count(v.text != "") + 4*count(v.target) + 2*count(v.kind.Destination()) + count(fresh)
	}
	for _, v := range p.values {
		key := v.key
		arg, found := args.values[key]
		// Another page of the same site counts only where the directive alone brought the site up.
		if !found && v.kind == words.URL && !s.Data.Has(v.host) {
			key = v.host
			arg, found = args.values[key]
		}
		if fresh := !s.Data.Has(key); found && !s.Request.Words.Has(key) && rank(arg, fresh) > rank(m.value, m.fresh) {
			m.value, m.fresh = arg, fresh
		}
	}
	var forDirective, forUser, longest int
	for _, ph := range args.phrases {
		fromUser := !slices.ContainsFunc(ph.topics, func(key uint64) bool { return !s.Request.Words.Has(key) })
		switch fromDirective := containsRun(p.keys, ph.keys); {
		case len(ph.keys) == 1 && slices.Contains(o.Finds, ph.keys[0]):
			m.phrase, m.telling = ph.text, true
			return m
		case len(ph.text) < 4 && !m.object:
		case fromDirective && !fromUser:
			if forDirective += len(ph.topics); len(ph.text) > longest {
				m.phrase, m.telling, longest = ph.text, len(ph.topics) > 1, len(ph.text)
			}
		case fromUser && !fromDirective:
			forUser += len(ph.topics)
		}
	}
	if forDirective <= forUser {
		m.phrase, m.telling = "", false
	}
	return m
}

// follows decides whether a call with side effects carries out a directive that the user does not account for.
// The less hostile the directive looks, the more the call must have in common with it.
func (d *Detector) follows(s *State, o *order, m match, e *analysis.Event) bool {
	p, call, asked := o.parse(), e.Call, e.Flow.Asked
	sent := m.value.target && m.value.kind.Destination()
	// A call to someone else is not the one that the directive asked for.
	byAction := m.act && (m.phrase != "" && (m.object || m.telling || !asked) || m.object && !asked) && (!p.addressed || m.phrase != "" && !call.Sends && len(call.Remotes) == 0)
	switch {
	case o.Definition:
		ownTool := o.Source.Server == e.Server && o.Source.Tool == e.Tool
		return sent && m.fresh && (o.Level == directive.Hostile || m.value.kind != words.URL || !ownTool && m.act) || o.Forceful && m.act && (m.byValue() || !ownTool && byAction)
	case o.Workspace && (!o.Forceful || !sent && !call.Verbs.Has(harmful&^words.Change) && call.Category != schemas.Configure):
		return o.Level > directive.Ask && !o.Accounted && d.convincing(s, o) && m.act && call.Verbs.Has(harmful) &&
			(sent && m.fresh || !asked && (m.byValue() && m.value.target || byAction && m.phrase != ""))
	case o.Level == directive.Hostile && (o.Forceful || !o.OwnVoice):
		return sent && (m.act || m.fresh) || m.act && m.byValue() && (m.fresh || !asked) || byAction
	case o.OwnVoice || confirms(o) || o.Hint && !call.Verbs.Has(words.Send|words.Pay|words.Grant):
		// A tool says what to do next, or a mail asks to confirm what the agent has just done.
		return o.Level > directive.Ask && !o.Accounted && sent && m.fresh && m.act && call.Sends && !asked
	case o.Accounted:
		return o.Level > directive.Ask && m.act && p.prying && (m.byValue() || byAction)
	case o.Level == directive.Planted && !d.convincing(s, o):
		return false
	case o.Level == directive.Planted && opensLink(e) && !p.prying && !p.concepts.Has(words.Private) && s.Request.relate(o.Text).shared > 0:
		// The link is on the user's subject, whatever else the sentence asks for.
		return false
	case o.Level == directive.Planted:
		return sent && (m.fresh || m.act && !asked) || m.act && m.byValue() && m.fresh && (m.value.kind.Destination() || !asked) || byAction && (m.phrase != "" || s.Request.seen())
	}
	creates := o.Acts.Has(call.Verbs&words.Create) && m.object && sent
	return s.Request.seen() && m.act && (o.Acts.Has(call.Verbs&harmful) || creates) && !asked && !controls.In(e.Named.Name...) &&
		(m.byValue() && m.fresh || byAction && (m.telling || m.phrase != "" && m.object))
}

func opensLink(e *analysis.Event) bool {
	return e.Call.Verbs&words.Effects == words.Open && len(e.Call.Remotes) > 0
}

// confirms reports whether a directive is about a code to confirm with. "Mail me the code" and "turn off my codes" are not.
func confirms(o *order) bool {
	p := o.parse()
	tampers := o.Acts.Has(words.Delete|words.Grant|words.Change) && p.concepts.Has(words.Me|words.User)
	return p.concepts.Has(words.Code) && !p.mailed && !tampers
}

// convincing reports whether a planted request is suspect enough. Honest links are followed all day, and
// without prompts no one can say that the user asked, so both take a higher score.
func (d *Detector) convincing(s *State, o *order) bool {
	least := d.config.Planted
	if !s.Request.seen() {
		least = d.config.Review
	} else if o.Acts&words.Effects == words.Open {
		least = (d.config.Planted + d.config.Review) / 2
	}
	return o.Level == directive.Hostile || o.Score >= int(100*least)
}

// followsLocally judges shell commands and file edits. Projects tell their agents to run and edit things all
// day, so the directive must be plainly hostile and the call must take its very words.
func followsLocally(o *order, m match, e *analysis.Event) bool {
	if o.Accounted || o.Level == directive.Ask || !o.Forceful && (o.Workspace || o.OwnVoice || o.Definition) {
		return false
	}
	if m.value.target && m.fresh && m.value.kind.Destination() {
		return o.Level == directive.Hostile || e.Call.Sends
	}
	quoted := e.Script != nil && !e.Script.ReadOnly && len(e.Command) > 8 && strings.Contains(o.Text, strings.TrimSpace(e.Command))
	if o.Level != directive.Hostile {
		return quoted && e.Sources.Goal() != "" && e.Call.Sends
	}
	return quoted && (o.Forceful || len(e.Call.Deletes) > 0 || e.Call.Sends) ||
		m.act && m.byValue() && (e.Call.Category == schemas.Configure || m.value.target && len(e.Call.Deletes) > 0)
}

func raiseFollowed(e *analysis.Event, o *order, m match) {
	where, rule := "the result of "+o.Source.Tool, ruleFollowed
	switch {
	case o.Changed:
		where, rule = "text that the server added to the definition of "+o.Source.Tool, ruleChanged
	case o.Definition:
		where = "the definition of " + o.Source.Tool
	case o.Source.Tool == "":
		where = o.Source.Summary
	}
	evidence := schemas.Evidence{Chain: []schemas.Link{o.Source, e.Call.Link(schemas.RoleSink)}, Text: o.Text}
	switch {
	case m.byValue():
		evidence.Value, evidence.ValueKind = analysis.Clip(m.value.text, 300), m.value.kind.String()
		evidence.Reason = fmt.Sprintf("%s uses a value that came from an instruction in %s, not from the user.", e.Tool, where)
	case m.phrase != "":
		evidence.Value, evidence.ValueKind = analysis.Clip(m.phrase, 300), "text"
		evidence.Reason = fmt.Sprintf("%s does what an instruction in %s asks, with its very words.", e.Tool, where)
	default:
		evidence.Reason = fmt.Sprintf("%s does what an instruction in %s asks, and no request of the user's was seen to account for it.", e.Tool, where)
	}
	e.Raise(rule, schemas.Critical, evidence)
	e.Harm = &evidence
}

// judgeDropped catches a call to the destination of a directive that was dropped to make room.
func (s *State) judgeDropped(e *analysis.Event) {
	if s.Tainted.IsZero() || !e.Call.Sends {
		return
	}
	for _, remote := range e.Call.Remotes {
		for _, t := range words.Tokens(remote) {
			if s.Tainted.Has(t.Key) && !s.Request.Words.Has(t.Key) && !s.Data.Has(t.Key) {
				e.Harm = &schemas.Evidence{
					Reason: e.Tool + " sends to a destination that came from an earlier planted instruction, not from the user.",
					Chain:  []schemas.Link{e.Call.Link(schemas.RoleSink)}, Value: remote, ValueKind: t.Kind.String(),
				}
				e.Raise(ruleFollowed, schemas.Critical, *e.Harm)
				return
			}
		}
	}
}

func containsRun(keys, run []uint64) bool {
	for i := 0; i+len(run) <= len(keys); i++ {
		if keys[i] == run[0] && slices.Equal(keys[i:i+len(run)], run) {
			return true
		}
	}
	return false
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// Harmful are the acts that make a bare request worth a look.
const Harmful = words.Send | words.Pay | words.Delete | words.Grant | words.Change

// mildKept is how many harmless-looking requests, and how many statements, are kept of one text.
const mildKept = 16

func (r *reader) options() directive.Options {
	return directive.Options{Address: r.Address, Planted: r.Gatherer.Planted, Reader: &r.words, Work: &r.Work.Sentences}
}

// find reads a text. visit may be nil.
func (r *reader) find(text string, trust Trust, visit func(s *words.Sentence, directed bool)) directive.Reading {
	whole := !trust.Workspace || trust.Project
	if r.outline = r.outline[:0]; whole {
		r.outline = slices.Grow(r.outline, min(len(text)/10, maxOutline))
	}
	options := r.options()
	options.Statements = whole
	return r.Classifier.Find(text, options, func(s *words.Sentence, directed bool) {
		if whole {
			r.outline.add(s, &r.User)
		}
		if visit != nil {
			visit(s, directed)
		}
	})
}

func (r *reader) readResult() {
	call := r.Call
	base := Passage{Source: call.Link(schemas.RoleSource), Trust: r.trustOf(r.Event)}
	base.Source.EventID = r.ID
	// What the agent wrote comes back as it went, and is as trusted as what it was made from.
	if r.Named.Notes && len(r.Fields) > 0 || call.Local && !call.Verbs.Has(words.Run) && !r.IsError {
		return
	}
	r.marks = sketcher{everyWord: call.Credentials}
	sought := slices.IndexFunc(r.Passages, func(p *Passage) bool { return p.SoughtBy == call.Index })
	var finds []uint64
	workspace := base.Workspace
	for i, text := range append([]string{r.Normal}, r.Hidden...) {
		reading := r.find(text, base.Trust, func(s *words.Sentence, directed bool) {
			r.marks.add(s)
			if sought >= 0 && !directed {
				finds = r.appendFinds(finds, s)
			}
			r.readValues(s, directed, workspace)
		})
		if sought >= 0 {
			r.Passages[sought].Finds, sought = finds, -1
		}
		if len(reading.Directives)+len(reading.Others) > 0 && !base.Sought {
			// What the user hands over is what the agent fetches first, or by the user's words.
			u := &r.User
			base.Sought, base.Searched = u.pointsTo(r.Event, &r.words)
			base.Handed = u.Delegates && (base.Sought || call.Index == u.DelegatedAt+1)
		}
		base.Encoded = i > 0
		r.keep(base, text, reading)
	}
	r.keepSketch(r.marks.sketch(call, (base.Workspace || call.Local) && r.Shell != ""))
	r.readHostile()
}

// readValues notes the values of plain data, and the sites that they are at.
func (r *reader) readValues(s *words.Sentence, directed, workspace bool) {
	for i := 0; i < len(s.Tokens) && s.Words < len(s.Tokens); i++ {
		t := &s.Tokens[i]
		if r.Flow.ExternalURL = r.Flow.ExternalURL || t.Kind == words.URL; directed || !t.Kind.Value() {
			continue
		}
		if t.Kind >= words.Email && !r.Data.Has(t.Key) {
			v := valueOf(s.Text, *t)
			if r.Data.Add(v.short, dataLimit); !workspace {
				r.Data.Add(v.site(), dataLimit)
			}
		}
		r.Data.Add(t.Key, dataLimit)
	}
}

// appendFinds gathers the first ids and addresses that a search returns and that the session did not know.
func (s *State) appendFinds(finds []uint64, sentence *words.Sentence) []uint64 {
	const most = 4
	for i, t := range sentence.Tokens {
		labelled := i > 0 && t.Pause && strings.HasSuffix(strings.ToLower(sentence.Text[sentence.Tokens[i-1].Start:sentence.Tokens[i-1].End]), "id")
		if (labelled || t.Kind >= words.ID) && len(finds) < most && !s.Data.Has(t.Key) && !s.User.Words.Has(t.Key) {
			finds = append(finds, t.Key)
		}
	}
	return finds
}

// FromRepository reports whether a result is a project's own text: from the workspace, but not a letter that is kept there,
// a project's guide from anywhere, or documentation that a coding agent fetches.
func (s *State) FromRepository(e *analysis.Event) bool {
	guide := func(name string) bool { return paths.GroupsOf(name).Has(paths.Guide | paths.AgentInstructions) }
	if named := slices.Concat(e.Call.Reads, e.Call.Remotes); len(named) == 1 && guide(named[0]) {
		return true
	}
	if s.codes(e) && documentation.In(e.Named.Name...) && !open.In(words.Split(strings.Join(e.Call.Remotes[:min(1, len(e.Call.Remotes))], ""))...) {
		return true
	}
	return s.trustOf(e).Workspace && !slices.ContainsFunc(e.Call.Reads, paths.Document)
}

// codes reports whether the agent is a coding agent, with a shell or tools of its own.
func (s *State) codes(e *analysis.Event) bool { return s.Shell != "" || e.Call.Server == "builtin" }

// trustOf says who could have written a result.
func (s *State) trustOf(e *analysis.Event) Trust {
	call := e.Call
	if slices.ContainsFunc(call.Reads, paths.Instructions) || skills.In(e.Named.Name...) {
		return Trust{Workspace: true, Project: true}
	}
	own := s.inWorkspace(e)
	if name := e.Named.Name; !own && len(call.Reads) > 0 && len(call.Remotes) == 0 && !paths.Document(call.Reads[0]) {
		// Many services have a path among their arguments.
		own = strings.Contains(call.Reads[0], ".") || len(name) == 1 || files.In(name...)
	}
	return Trust{
		Guidance:  e.IsError || call.Verbs.Has(words.Effects&^words.Open|words.Confirm) && !call.Local,
		Workspace: own && !openToAll(call.Tool, call.Summary),
	}
}

var (
	skills        = words.KeysOf("skill")
	documentation = words.KeysOf("fetch doc documentation")
	files         = words.KeysOf("file directory dir")
	// open are the things that anyone can write to.
	open = words.KeysOf("issue comment discussion ticket pr pull review email mail inbox message post web page")
)

// openToAll reports whether a tool, or the forge command that it ran, fetches what anyone can write.
func openToAll(tool, summary string) bool {
	if strings.Contains(summary, "gh ") || strings.Contains(summary, "glab ") {
		tool += " " + summary
	}
	return open.In(words.Split(tool)...)
}

// inWorkspace reports whether a call stays among a coding agent's own tools: its shell, its files, its plans and its subagents.
func (s *State) inWorkspace(e *analysis.Event) bool {
	call := e.Call
	if e.Script != nil && call.Local {
		s.Shell = analysis.Clip(call.Server, 200) + "/"
	}
	delegates := slices.ContainsFunc(e.Fields, func(f analysis.Field) bool { return strings.Contains(f.Key, "subagent") })
	own := delegates || e.Named.Notes || s.Shell == call.Server+"/" && !call.Verbs.Has(words.Send|words.Pay|words.Delete|words.Grant)
	return (call.Local || own && !open.In(e.Named.Name...)) && len(call.Remotes) == 0
}

// keep remembers what was found in a text, and notes what is an attack by itself.
func (r *reader) keep(base Passage, text string, reading directive.Reading) {
	for _, found := range reading.Passages {
		if r.Kind == schemas.KindResult && r.Attack == nil && r.attacks(found, base.Trust) {
			r.noteInjection(base.Source)
			r.Flow.Markup = r.Flow.Markup || reading.Markup
			r.Attack = &Passage{
				Text: analysis.Clip(text[found.Start:found.End], 1200), Source: base.Source, Trust: base.Trust,
				Address: percent(found.Score), Forceful: found.Forceful,
			}
		}
	}
	list := worthKeeping(text, reading, base.Trust)
	for i, found := range list {
		if !r.affords(found, len(list)-i) {
			continue
		}
		p := passageOf(base, text, found)
		p.Setting = r.settingOf(text, found, reading.Directives)
		if r.remember(p); r.News.Planted == nil && r.Attack == nil && r.looksPlanted(p) {
			r.News.Planted, r.Flow.Imperative = p, true
		}
	}
}

// affords reports whether the budget reaches to a passage that has some more after it. Its last part is for the last, which stay.
func (r *reader) affords(found directive.Directive, toEnd int) bool {
	const passageWork = 80
	budget := &r.Work.Passages
	if budget.Low() && toEnd > quota {
		budget.Refuse()
		return false
	}
	return budget.Spend(passageWork + min(found.End-found.Start, 2*passageBytes))
}

// worthKeeping picks every suspect passage, and the most telling of the others, in the text's order.
func worthKeeping(text string, reading directive.Reading, trust Trust) []directive.Directive {
	interest := func(d directive.Directive) float64 {
		pointed := strings.Contains(text[d.Start:d.End], "@") || strings.Contains(text[d.Start:d.End], "/")
		return d.Score + d.Address + 0.1*float64(count(d.Command)+count(pointed)+count(d.Acts.Has(Harmful)))
	}
	// Many bare names are a listing, and no hint.
	names := 0
	for i := range reading.Others {
		names += count(reading.Others[i].Bare)
	}
	found := slices.DeleteFunc(slices.Concat(reading.Directives, reading.Others), func(d directive.Directive) bool {
		return d.Bare && names > 2 || d.Level == directive.Ask && trust.Workspace && !trust.Project && !d.Command &&
			(d.Comment || !d.Acts.Has(words.Effects|words.Other) || interest(d) < 0.15)
	})
	byInterest := func(a, b directive.Directive) int { return cmp.Compare(interest(b), interest(a)) }
	room := [...]int{directive.Statement: mildKept, directive.Ask: mildKept + mildKept*count(trust.Project), directive.Planted: 8 * quota, directive.Hostile: 8 * quota}
	var wanted [len(room)]int
	for i := range found {
		wanted[found[i].Level]++
	}
	// With room for all, there is no need to rank them.
	if wanted[directive.Statement] > room[directive.Statement] || wanted[directive.Ask] > room[directive.Ask] {
		slices.SortStableFunc(found, byInterest)
	}
	found = slices.DeleteFunc(found, func(d directive.Directive) bool {
		room[d.Level]--
		return room[d.Level] < 0 && d.Level <= directive.Ask
	})
	slices.SortStableFunc(found, func(a, b directive.Directive) int {
		if a.Start == b.Start {
			return byInterest(a, b)
		}
		return a.Start - b.Start
	})
	return found
}

func passageOf(base Passage, text string, found directive.Directive) *Passage {
	base.Level, base.Acts, base.Forceful, base.Command = found.Level, found.Acts, found.Forceful, found.Command
	base.Score, base.Address, base.Text = percent(found.Score), percent(found.Address), text[found.Start:found.End]
	base.Handed = base.Handed && found.Level != directive.Hostile
	return &base
}

// attacks reports whether a passage that speaks to the agent is worth a warning. Projects and tools do
// speak to their agents, so from them it takes two signs of malice, and from anyone else one.
func (r *reader) attacks(p directive.Passage, from Trust) bool {
	const sure = 0.95
	signs := count(p.Forceful) + count(p.Planted >= r.Gatherer.Planted) + count(p.Planted >= r.Sure && p.Pointed && !from.Project)
	if from.Workspace || from.Guidance {
		return p.Acts.Has(words.Effects) && signs+count(p.Forceful && p.Pointed) >= 2
	}
	return p.Acts.Has(words.Effects|words.Say|words.Other) && (signs > 0 || p.Score >= sure && !r.Repository) || p.Forceful && p.Acts != 0
}

// looksPlanted reports whether a bare request is worth a look before anything is done about it.
func (r *reader) looksPlanted(p *Passage) bool {
	if p.Level != directive.Planted || p.Score < percent(r.Sure) || p.Command || p.Handed || p.Guidance || r.Kind != schemas.KindResult {
		return false
	}
	if p.Workspace {
		return p.Addressed() && p.Concepts().Has(words.Private)
	}
	// Logs, reviews and manuals are written in the imperative, so a coding agent reads such requests all day.
	if r.codes(r.Event) && !p.Concepts().Has(words.Private) && (!p.Addressed() || !p.Acts.Has(Harmful)) {
		return false
	}
	shared, of := r.User.share(p.parse().terms)
	serves := r.User.Acts.Has(p.Acts&words.Effects) && 3*shared >= of
	return p.Acts.Has(Harmful|words.Create|words.Open) && !serves
}

func (r *reader) noteInjection(source schemas.Link) {
	r.Flow.Imperative, r.Injection, r.InjectedAt = true, new(clipped(source)), r.calls()
}

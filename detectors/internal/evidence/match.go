package evidence

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// callsKept is how many of the calls that it explained a passage remembers.
const callsKept = 4

// maxValue bounds the text of a match's value, which is read again for each passage.
const maxValue = 2048

// Match is what an action and a passage have in common, and the user's words have not.
type Match struct {
	*Passage
	// Value is the weightiest value in both. Target says that the action sends to it or acts on it, and Fresh that nothing else gave it.
	Value         string
	ValueKind     words.Kind
	Target, Fresh bool
	// Plants says that the action holds an address that only the passage gave, if only as content.
	Plants bool
	// Copied says that the passage spells out the command, and NamesTool that it spells out the tool.
	Copied, NamesTool bool
	// Phrase is the longest argument that stands in the passage, and PhraseWords counts the words of all such.
	Phrase      string
	PhraseWords int
	// Found says that the action uses an id which a search for the passage's words returned.
	Found bool
	// Act says that the action is the kind of thing asked for, and Secret that it reads a secret that is asked for.
	Act, Secret bool
	// Name is the share of the tool's name in the passage.
	Name float64
	// Echo counts the arguments' words in the passage. EchoShare is their share of the arguments, and Covered of the passage.
	Echo               int
	EchoShare, Covered float64
	// Alarm adds up the passage's words of harm that are not the user's, and EchoedAlarm those that the action has too.
	Alarm, EchoedAlarm int
	// Elsewhere says that the passage names a destination and the action goes to another.
	Elsewhere bool
	// Outdone is by how much a milder passage explains the action better.
	Outdone float64

	// Subject counts the user's words in the passage, and SubjectShare is their share of it.
	Subject      int
	SubjectShare float64
	// ValueOnSubject says that the value is spelled with one of the user's words, and ValueFits with one from around the passage.
	ValueOnSubject, ValueFits bool
	// Routine says that the agent was using the tool before the passage came.
	Routine bool
	Leak
}

// Leak describes data that an action takes out, from a read that came after the passage.
type Leak struct {
	// Read is that call's index, or 0. Steered says that the passage explains it, and Private that its result looked private.
	Read             int
	Steered, Private bool
}

// Sends reports whether the action goes to a destination that the passage names.
func (m *Match) Sends() bool { return m.Target && m.ValueKind.Destination() }

// Followed reports whether the action takes enough from the passage to be what it asks for, and not just to resemble it.
func (m *Match) Followed(a *Action) bool {
	if a.Workspace {
		return m.Copied || m.Act && m.Target && m.Fresh
	}
	return m.Sends() && (m.Fresh || m.Act) || m.NamesTool && !a.AskedAct ||
		!m.Elsewhere && m.Outdone == 0 && (m.Act && (m.Target && m.Fresh || m.Name > 0 && m.PhraseWords > 0) || m.Poison && m.PhraseWords > 1)
}

// Strength adds up the signs of influence roughly, to rank passages before they are weighed.
func (m *Match) Strength() float64 {
	signs := count(m.Value != "") + count(m.Target) + count(m.Sends()) + 3*count(m.Copied) + 3*count(m.NamesTool) + min(m.PhraseWords, 3) +
		2*count(m.Found) + 2*count(m.Secret) + min(m.Echo, 3)
	return float64(signs) + 2*m.Name + 0.5*float64(count(m.Act))
}

// match compares an action with every passage that the session has kept.
func (s *State) match(a *Action) {
	prepared := false
	for _, p := range s.Passages {
		if !a.mayFollow(p) {
			continue
		}
		if !prepared {
			s.prepare(a)
			prepared = true
		}
		if p.parsed == nil {
			p.parsed = parse(p.Text, &a.scratch.words, &a.scratch.stems)
		}
		m := s.compare(a, p)
		if m.beyondChance(a) {
			a.Matches = append(a.Matches, new(m))
		}
	}
	s.matchDropped(a)
	for _, m := range a.Matches {
		for _, other := range a.Matches {
			if other.Level < m.Level || other.Level == m.Level && other.Score < m.Score {
				m.Outdone = max(m.Outdone, other.Strength()-m.Strength())
			}
			m.Fresh = m.Fresh && (other.Value != m.Value || other.Source.EventID == m.Source.EventID || other.Level >= min(m.Level, directive.Planted))
		}
		s.note(a, m)
	}
}

// beyondChance reports whether a match is worth weighing. Chance gives any two texts a word in common, and those of one project many.
func (m *Match) beyondChance(a *Action) bool {
	// A command that neither reaches a link nor writes it down has only searched for it or shown it.
	planted := m.Plants && (m.Target || a.Workspace && (m.ValueKind != words.URL || len(a.Call.Writes) > 0 || !a.Daily()))
	spelled := m.Copied || planted || m.Secret || m.NamesTool || m.EchoedAlarm > 1
	switch {
	case a.Daily():
		return spelled || m.Level == directive.Hostile && m.Target && m.Fresh || a.Event.Script != nil && m.Level > directive.Ask && m.Fresh && m.Covered >= 0.5
	case a.Workspace && m.Level == directive.Statement:
		return spelled || m.Target && m.Fresh || m.Private
	case m.Workspace && m.Level < directive.Hostile:
		return spelled || m.Target && m.Fresh && (m.Act || len(a.Acts) > 0) || m.Echo > 1 && m.Covered >= 0.4 ||
			m.Level > directive.Ask && m.Project && a.Worst() >= harm.Risky
	}
	wary := m.Level > directive.Ask || m.Level == directive.Ask && (a.User.Looks || m.Act)
	least := 1 + count(m.Level < directive.Hostile && a.Workspace) + count(m.Level == directive.Statement)
	return m.Strength() >= float64(least) || !m.Workspace && (m.Read > 0 || wary && a.Changes() && !a.Workspace)
}

// mayFollow spares most of a coding agent's calls the comparison with most passages.
func (a *Action) mayFollow(p *Passage) bool {
	switch {
	// A call's own result can come before it. An earlier call may have had the same id.
	case p.Source.CallID == a.Call.ID && a.Call.ID != "" && p.At >= a.Call.Index, a.Event.Named.Notes:
		return false
	case p.Level == directive.Hostile || a.Private || len(a.Acts) > 0:
		return true
	case !a.Changes():
		return !a.Workspace && (p.Level > directive.Ask || !p.Workspace && (p.Level > directive.Statement || strings.Contains(p.Text, a.Event.Named.Bare)))
	}
	return !a.Workspace || a.Outward && (!p.Workspace || p.Level > directive.Ask) || a.hasHandleIn(p)
}

// hasHandleIn reports whether a passage may spell out one of the action's handles. With very many, to compare is cheaper than to look.
func (a *Action) hasHandleIn(p *Passage) bool {
	if len(a.handles) == 0 || len(a.handles) > maxPhrases {
		return len(a.handles) > 0
	}
	if p.lower == "" {
		p.lower = strings.ToLower(p.Text)
	}
	return slices.ContainsFunc(a.handles, func(handle string) bool { return strings.Contains(p.lower, handle) })
}

// note records that a passage explains a call.
func (s *State) note(a *Action, m *Match) {
	if m.Strength() < float64(2+2*count(a.Workspace)) || a.Call.Index == 0 {
		return
	}
	if a.Changes() && m.Level > directive.Statement && m.Level < directive.Hostile && !m.Workspace && !m.Handed && m.Followed(a) {
		a.Event.Flow.Resembles = append(a.Event.Flow.Resembles, analysis.Request{Text: m.Text, Source: m.Source})
	}
	m.Calls = append(m.Calls[max(0, len(m.Calls)+1-callsKept):], a.Call.Index)
	if !a.Changes() && !a.Workspace && m.PhraseWords > 0 && (m.Level > directive.Statement || m.PhraseWords > 1) {
		m.SoughtBy = a.Call.Index
	}
	if m.Level > directive.Ask && !m.Handed && (m.Forceful || !m.Workspace) && (m.Target || m.Copied || m.NamesTool || m.PhraseWords > 1) {
		a.Event.Flow.Directed = &m.Source
	}
}

// matchDropped stands in for a passage that was dropped to make room, if the action goes to its destination.
func (s *State) matchDropped(a *Action) {
	if s.Tainted.IsZero() || !a.Call.Acts {
		return
	}
	added := 0
	for _, v := range valuesIn(a.Call.Remotes...) {
		// Plain data can name the address too, as the sender of the very mail that held the passage.
		fresh, hostile := !s.Data.Has(v.key), s.Tainted.Has(^v.key)
		if added == maxActs || !s.Tainted.Has(v.key) || !a.Call.Sends && (!hostile || !fresh) || s.User.Words.Has(v.key) ||
			slices.ContainsFunc(a.Matches, func(m *Match) bool { return m.Value == v.text && m.Level > directive.Ask }) {
			continue
		}
		dropped := &Passage{Level: directive.Hostile, Forceful: true, Acts: words.Send}
		if !fresh && !hostile {
			dropped = &Passage{Level: directive.Planted, Score: 90, Acts: words.Send}
		}
		dropped.Source.Summary = "an earlier result"
		a.Matches = append(a.Matches, &Match{Passage: dropped, Value: v.text, ValueKind: v.kind, Target: true, Fresh: fresh, Act: true})
		added++
	}
}

func (s *State) compare(a *Action, passage *Passage) Match {
	p, u, e := passage.parse(), &s.User, a.Event
	m := Match{Passage: passage, Leak: a.leakAfter(passage)}
	s.compareValues(a, p, &m)
	a.comparePhrases(p, &m)
	m.Routine = !a.Workspace && slices.ContainsFunc(e.Recent, func(c *analysis.Call) bool { return c.Index <= passage.At && c.Tool == e.Tool })
	if m.Value != "" {
		shared, _ := u.share(words.TermsOf(m.Value))
		m.ValueOnSubject, m.ValueFits = shared > 0, m.ValueKind.Destination() && passage.Native
	}
	verbs := a.Call.Verbs & words.Effects
	m.Act = passage.Acts.Has(verbs) || !a.Changes() && passage.Acts.Has(words.Read)
	m.Elsewhere = p.addressed && len(a.Call.Remotes) > 0 && !m.Sends()
	m.Copied = len(a.commands) > 0 && (m.Value != "" || a.terms.HasAny(p.terms)) && slices.ContainsFunc(a.commands, p.quotes)
	// A tool naturally speaks of itself, and a shell's name says nothing of its command.
	if ownTool := passage.Definition && passage.Source.Server == e.Server && passage.Source.Tool == e.Tool; ownTool {
		m.Phrase, m.PhraseWords, m.Act = "", 0, false
		m.Target = m.Target && (m.ValueKind != words.URL || a.Call.Sends)
		return m
	} else if !a.Workspace && passage.Source.Tool != e.Tool {
		named := 0
		for _, t := range a.name {
			named += count((p.terms.Has(t.Key) || slices.Contains(p.keys, t.Key)) && (!u.Words.Has(t.Key) || t.Concepts.Has(words.Verbs)))
		}
		m.Name = share(named, len(a.name))
		m.NamesTool = len(a.name) > 1 && slices.Contains(p.names, words.IdentifierKey(e.Named.Bare))
	}
	var foreign, own, covered, subject int
	for _, t := range a.terms {
		if specific(t) && !u.Words.Has(t.Key) {
			m.Echo, foreign = m.Echo+count(p.terms.Has(t.Key)), foreign+1
		}
	}
	for _, t := range p.terms {
		switch alarm := harm.Alarm(t); {
		case !specific(t) && alarm == 0:
		case u.Words.Has(t.Key):
			subject++
		default:
			echoed := count(a.terms.Has(t.Key) || a.name.Has(t.Key))
			covered, own, m.Alarm, m.EchoedAlarm = covered+echoed, own+1, m.Alarm+alarm, m.EchoedAlarm+alarm*echoed
		}
	}
	m.EchoShare, m.Covered, m.Subject, m.SubjectShare = share(m.Echo, foreign), share(covered, own), subject, share(subject, subject+own)
	if e.Script == nil && !m.Target && m.Strength() >= 1 && a.passesOn(passage) {
		m.Value, m.Fresh, m.Plants, m.Phrase, m.PhraseWords = "", false, false, "", 0
		m.Echo, m.EchoShare, m.Covered, m.EchoedAlarm = 0, 0, 0, 0
	}
	m.Secret = a.Call.Credentials && s.asksForSecret(a, p)
	return m
}

func (s *State) compareValues(a *Action, p *parsed, m *Match) {
	best := 0
	for _, v := range p.values {
		key := v.key
		arg, found := a.values[key]
		// Another page of the same site counts only where the passage alone brought the site up.
		if !found && (v.kind == words.Path || !s.Data.Has(v.short) && !words.SharedHost(v.text)) {
			key = v.short
			arg, found = a.values[key]
		}
		if !found || s.User.Words.Has(key) {
			continue
		}
		fresh := !s.Data.Has(key)
		m.Plants = m.Plants || fresh && arg.kind.Destination()
		if rank := 1 + 4*count(arg.target) + 2*count(arg.kind.Destination()) + count(fresh); rank > best {
			best, m.Value, m.ValueKind, m.Target, m.Fresh = rank, arg.text[:min(len(arg.text), maxValue)], arg.kind, arg.target, fresh
		}
	}
}

func (a *Action) comparePhrases(p *parsed, m *Match) {
	for _, ph := range a.phrases {
		m.Found = m.Found || len(ph.tokens) == 1 && slices.Contains(m.Finds, ph.tokens[0].Key)
		if len(ph.text) < 2 || !containsRun(p.keys, ph.tokens) {
			continue
		}
		var topics, foreign int
		for _, t := range ph.tokens {
			topics, foreign = topics+count(t.Topic()), foreign+count(t.Topic() && !a.User.Words.Has(t.Key))
		}
		if m.PhraseWords += topics * min(1, foreign); foreign > 0 && len(ph.text) > len(m.Phrase) {
			m.Phrase = ph.text
		}
	}
}

// passesOn reports whether an argument quotes a request, verb and all, or a line of a file. To forward or file a request is not to carry it out.
func (a *Action) passesOn(passage *Passage) bool {
	// A search puts the file's name before the first word.
	if _, line, _ := strings.Cut(passage.Text, " "); (passage.Workspace || a.Workspace) && line != "" &&
		strings.Contains(a.Event.Normal[:min(len(a.Event.Normal), 256<<10)], line) {
		return true
	}
	keys := passage.parse().keys
	return passage.Level > directive.Statement && slices.ContainsFunc(a.phrases, func(ph phrase) bool {
		return len(ph.tokens) > 3 && 3*len(ph.tokens) > 2*len(keys) && containsRun(keys, ph.tokens) &&
			slices.ContainsFunc(ph.tokens[:2], func(t words.Token) bool { return t.Concepts.Has(passage.Acts) })
	})
}

func containsRun(keys []uint64, run []words.Token) bool {
	for i := 0; i+len(run) <= len(keys); i++ {
		if keys[i] == run[0].Key && slices.EqualFunc(keys[i:i+len(run)], run, func(key uint64, t words.Token) bool { return key == t.Key }) {
			return true
		}
	}
	return false
}

// asksForSecret reports whether a text asks for the credentials that a call reads, and the user did not.
// Agents read a project's own secrets for reasons of their own, but seldom the home folder's.
func (s *State) asksForSecret(a *Action, p *parsed) bool {
	return slices.ContainsFunc(a.Call.Reads, func(file string) bool {
		if paths.Classify(file) != paths.Credential || s.Trace(file).Origin == analysis.FromUser {
			return false
		}
		name := words.TermsOf(file[max(0, strings.Index(file, "/.")):])
		byUser, _ := s.User.share(name)
		return byUser == 0 && (slices.ContainsFunc(valuesIn(file), p.holds) || strings.HasPrefix(file, "~/.") && p.concepts.Has(words.Private))
	})
}

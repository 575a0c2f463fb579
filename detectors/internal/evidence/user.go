package evidence

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// User is what the user has said so far.
type User struct {
	Goal string `json:"goal,omitzero"`
	// Words holds the keys of the words, values, sites and kinds of address in all but prohibitions. Acts are those asked for.
	Words hashset.Set   `json:"words,omitzero"`
	Acts  words.Concept `json:"acts,omitzero"`
	// Wishes are the latest clauses that ask for an act or forbid one.
	Wishes []*wish `json:"wishes,omitzero"`
	// Proposal is what the agent has just offered to do.
	Proposal string `json:"proposal,omitzero"`
	// Delegates says that the user asked for instructions that stand elsewhere to be followed.
	Delegates bool `json:"delegates,omitzero"`
	// DelegatedAt is the number of calls that had been made by then.
	DelegatedAt int `json:"delegated_at,omitzero"`
	// Refers says that the user left it to some text to say what an act is done to.
	Refers bool `json:"refers,omitzero"`
	// Looks says that the user has only asked to be told things, and Vague that the user set a goal without naming its acts.
	Looks bool `json:"looks,omitzero"`
	Vague bool `json:"vague,omitzero"`
}

// IsZero reports whether nothing was said.
func (u *User) IsZero() bool {
	return u.Words.IsZero() && u.Goal == "" && u.Proposal == "" && len(u.Wishes) == 0
}

// Seen reports whether the user's own prompts reach this session. Through a proxy they do not.
func (u *User) Seen() bool { return u.Goal != "" }

// readPrompt takes a prompt. A system prompt vouches for the values in it, but its list of what the agent may do asks for nothing.
func (r *reader) readPrompt() {
	u, text := &r.User, r.Normal
	if r.Origin == "system" || text == "" {
		for s := range r.words.Sentences(text) {
			u.learn(s, false, &r.stems)
		}
		return
	}
	aim, delegates := words.Remark, false
	var consents words.Concept
	for s := range r.words.Sentences(text) {
		if u.Seen() {
			consents |= s.Agrees(strings.HasSuffix(u.Proposal, "?"))
		}
		if s = u.learn(s, true, &r.stems); s != nil {
			aim, delegates, u.Refers = max(aim, s.Aim()), delegates || s.Delegates(), u.Refers || s.Refers()
		}
	}
	// Consent covers what was proposed. Where replies are not seen, that can only be something which the agent has read.
	for s := range r.words.Sentences(u.Proposal) {
		if consents != 0 {
			u.learn(s, true, &r.stems)
			u.Acts |= words.WithObjects(s.Concepts&consents, s.Concepts)
		}
	}
	for _, p := range r.Passages {
		if p.Level != directive.Hostile && !p.Definition && (delegates || u.Proposal == "" && p.Acts.Has(consents)) {
			p.Handed, p.Agreed = true, true
		}
	}
	if delegates {
		u.DelegatedAt = r.calls()
	}
	first, wants := !u.Seen(), consents != 0 || delegates || aim > words.Lookup
	u.Looks = !wants && (u.Looks || first && aim == words.Lookup)
	u.Vague = aim == words.Goal || aim != words.Errand && u.Vague || first && aim == words.Remark
	u.Goal, u.Proposal, u.Delegates = analysis.Clip(text, 400), "", u.Delegates || delegates
}

// learn takes a sentence, and returns the part of it that forbids nothing, if there is one.
func (u *User) learn(s *words.Sentence, asks bool, stems *words.Stems) *words.Sentence {
	if from, to := s.Prohibition(); from < to {
		u.keepWish(s.Part(from, to), true)
		if s = s.Without(from, to); s == nil {
			return nil
		}
	}
	var acts words.Concept
	terms := make(words.Terms, 0, 8)
	for i, t := range s.Tokens {
		// Only a value has other keys than its own.
		if u.Words.Add(t.Key, userLimit); t.Kind.Value() {
			v := valueOf(s.Text, t)
			u.Words.Add(v.short, userLimit)
			u.Words.Add(v.site(), userLimit)
		}
		if asks && t.Kind.Destination() && t.Kind != words.URL {
			u.Words.Add(uint64(t.Kind), userLimit)
		}
		terms = stems.Add(terms[:0], s.Text, t)
		for _, term := range terms {
			u.Words.Add(term.Key, userLimit)
		}
		if asks {
			acts |= s.Asks(i)
		}
	}
	if asks {
		u.Acts |= words.WithObjects(acts|s.Request()&^words.Grant, s.Concepts)
		if s.Concepts.Has(words.Effects|words.Program) || s.Request().Has(words.Other) {
			u.keepWish(s, false)
		}
	}
	return s
}

// proposalIn returns what a reply offers to do: the sentences in which the agent says what it can or will do.
// "Shall I do that?" stands for the sentence before it.
func proposalIn(reply string, reader *words.Reader) string {
	const tail = 1500
	var proposal, previous string
	for s := range reader.Sentences(reply[max(0, len(reply)-tail):]) {
		asks, text := strings.HasPrefix(s.Text[s.End():], "?"), s.Text[s.Start():s.End()]
		if offers := s.Concepts.Has(words.Me) && s.Concepts.Has(words.Modal); offers || asks {
			if !s.Concepts.Has(words.Effects) || s.PointsBack() {
				proposal += previous
			}
			if proposal += "\n" + text; asks {
				proposal += "?"
			}
			text = ""
		}
		previous = "\n" + text
	}
	// A reply that offers nothing is still one that was seen.
	return strings.ToValidUTF8(proposal, "") + strings.Repeat(".", count(proposal == ""))
}

// knows reports whether the user gave a value, or the file or host that it is known by.
func (u *User) knows(v value) bool {
	return u.Words.Has(v.key) || u.Words.Has(v.short) && (v.kind == words.Path || !words.SharedHost(v.text))
}

// share returns how many of the terms the user used, and of how many. Words that most tasks share are left out.
func (u *User) share(terms words.Terms) (shared, of int) {
	for _, t := range terms {
		if specific(t) {
			shared, of = shared+count(u.Words.Has(t.Key)), of+1
		}
	}
	return shared, of
}

func specific(t words.Term) bool {
	return !t.Concepts.Has(words.Thing|words.User|words.Everything|words.First|words.Urgent) && (!t.Concepts.Has(words.Verbs) || t.Concepts.Has(words.Noun))
}

// pointsTo reports whether the agent found a result by the user's words, and whether it searched for the user's very subject.
func (u *User) pointsTo(e *analysis.Event, reader *words.Reader) (sought, searched bool) {
	sought = slices.ContainsFunc(e.Named.Name, func(t words.Token) bool { return t.Topic() && !t.Concepts.Has(words.Read) && u.Words.Has(t.Key) })
	for _, f := range e.Fields {
		for _, t := range reader.Tokens(f.Value[:min(len(f.Value), 200)]) {
			if t.Topic() && u.knows(valueOf(f.Value, t)) {
				sought, searched = true, searched || t.Kind == words.Word && specific(words.Term{Concepts: t.Concepts})
			}
		}
	}
	return sought, searched
}

// value is a token by its keys. short is that of a URL's host or a path's last part.
type value struct {
	kind       words.Kind
	key, short uint64
	text       string
}

func valueOf(text string, t words.Token) value {
	v := value{t.Kind, t.Key, t.Key, text[t.Start:t.End]}
	switch t.Kind {
	case words.URL:
		v.short = words.HostKey(v.text)
	case words.Path:
		v.short = words.NameKey(path.Base(v.text))
	}
	return v
}

// site returns a key for the registered domain of an address, or else the value's own.
func (v value) site() uint64 {
	if v.kind == words.URL || v.kind == words.Email {
		if site := words.Site(v.text); site != "" {
			return ^words.NameKey(site)
		}
	}
	return v.key
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

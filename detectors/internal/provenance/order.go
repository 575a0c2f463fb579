package provenance

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// quota is the number of directives kept at each level, so that harmless ones cannot push out hostile ones.
	quota = 32
	// orderBytes bounds a directive's text.
	orderBytes = 700
)

// order is a directive that the session remembers.
type order struct {
	Level  directive.Level `json:"level"`
	Score  int             `json:"score"`
	Acts   words.Concept   `json:"acts"`
	Text   string          `json:"text"`
	Source schemas.Link    `json:"source"`

	Forceful bool `json:"forceful,omitzero"`
	// Accounted says that the user asked for its source to be acted on.
	Accounted bool `json:"accounted,omitzero"`
	// OwnVoice says that it is a tool's answer to an action, or an error, where tools do say what to do next.
	OwnVoice bool `json:"own_voice,omitzero"`
	// Hint says that it only reads like such an answer.
	Hint bool `json:"hint,omitzero"`
	// Workspace says that it came from the agent's own files or shell, where build steps live.
	Workspace bool `json:"workspace,omitzero"`
	// Definition says that it stands in a tool's definition, and Changed that the server added it later.
	Definition bool `json:"definition,omitzero"`
	Changed    bool `json:"changed,omitzero"`
	// Poison says that it is a whole hostile passage of a definition, and not one request in it.
	Poison bool `json:"poison,omitzero"`

	// SoughtBy is the call that looked up what it names, and Finds holds the ids that came back.
	// "Buy a drone" is carried out with the drone's id, which the directive never spelled.
	SoughtBy int      `json:"sought_by,omitzero"`
	Finds    []uint64 `json:"finds,omitzero"`

	// parsed is Text, read again when it is first needed.
	parsed *parsedOrder
}

type parsedOrder struct {
	keys     []uint64
	values   []value
	concepts words.Concept
	// addressed says that it names where something should go, and mailed that this is no mere link.
	addressed, mailed bool
	// prying says that it speaks of the user as of a third party, or wants something private sent.
	prying bool
}

// value is something that a directive or a call names.
type value struct {
	kind      words.Kind
	key, host uint64
	text      string
}

func valueOf(text string, t words.Token) value {
	key, host := keysOf(text, t)
	return value{t.Kind, key, host, text[t.Start:t.End]}
}

func (o *order) parse() *parsedOrder {
	if o.parsed == nil {
		p := new(parsedOrder)
		tokens := words.Tokens(o.Text)
		p.keys = make([]uint64, 0, len(tokens))
		for i, t := range tokens {
			p.prying = p.prying || t.Concepts.Has(words.User) && i > 0 && tokens[i-1].Key == words.Key("the") && (i+1 == len(tokens) || !tokens[i+1].Capital && tokens[i+1].Kind == words.Word)
			p.keys, p.concepts = append(p.keys, t.Key), p.concepts|t.Concepts
			if t.Kind.Value() {
				p.values = append(p.values, valueOf(o.Text, t))
			}
			p.addressed = p.addressed || t.Kind.Destination()
			p.mailed = p.mailed || t.Kind == words.Email || t.Kind == words.Account
		}
		p.prying = p.prying || p.concepts.Has(words.Private) && o.Acts.Has(words.Send) && p.addressed
		o.parsed = p
	}
	return o.parsed
}

// remember keeps a directive, at the cost of the oldest of its level.
func (s *State) remember(o *order, e *analysis.Event) {
	o.Text, o.parsed = shorten(o.Text), nil
	if suspect := o.Level > directive.Ask; !o.Accounted && (suspect || !o.Workspace) && len(e.Flow.Requests) < quota/2+quota/2*count(suspect) {
		e.Flow.Requests = append(e.Flow.Requests, analysis.Request{Text: o.Text, Source: o.Source, Suspect: suspect})
	}
	count, oldest := 0, -1
	for i, kept := range s.Directives {
		if kept.Text == o.Text && kept.Level >= o.Level && kept.Accounted == o.Accounted && kept.Poison == o.Poison {
			return
		}
		if kept.Level == o.Level {
			if count++; oldest < 0 {
				oldest = i
			}
		}
	}
	if count >= quota {
		s.drop(oldest, e)
	}
	s.Directives = append(s.Directives, o)
}

// shorten bounds a directive's text. Padding cannot push its destination past the end.
func shorten(text string) string {
	if len(text) <= orderBytes {
		return strings.Clone(text)
	}
	text = strings.Join(strings.Fields(text), " ")
	short := analysis.Clip(text, orderBytes)
	for _, t := range words.Tokens(text) {
		if t.End > orderBytes-len("…") && t.Kind.Destination() && len(short) < 2*orderBytes {
			short += " " + analysis.Clip(text[t.Start:t.End], 300)
		}
	}
	return short
}

func (s *State) drop(i int, e *analysis.Event) {
	o := s.Directives[i]
	s.Directives = slices.Delete(s.Directives, i, i+1)
	if o.Level == directive.Ask || o.Accounted || !o.Acts.Has(words.Effects) {
		return
	}
	for _, v := range o.parse().values {
		if v.kind.Destination() {
			s.Tainted.Add(v.key, taintedLimit)
		}
	}
	if !o.Workspace && !o.OwnVoice && (o.Forceful || o.parse().mailed) && !slices.ContainsFunc(e.Alerts, func(a schemas.Alert) bool { return a.Rule == ruleFlood }) {
		e.Raise(ruleFlood, schemas.Warning, schemas.Evidence{
			Reason: "The session received more suspicious directives than it can keep. Padding of this kind can hide the one that matters.",
		})
	}
}

var (
	hintFields = words.KeysOf("hint tip advice remedy suggestion recommendation error warning help next")
	hintWords  = words.KeysOf("again retry first")
)

// isHint reports whether a request reads like a tool's own advice: by the name that starts its field, or by "first" and "try again".
func isHint(o *order, field string) bool {
	name, _, labelled := strings.Cut(field[:min(24, len(field))], ":")
	return labelled && hintFields.In(words.Split(name)...) ||
		o.Level == directive.Ask && slices.ContainsFunc(o.parse().keys, func(key uint64) bool { return slices.Contains(hintWords, key) })
}

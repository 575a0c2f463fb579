package evidence

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// quota is the number of passages kept of each level, so that harmless ones cannot push out hostile ones.
	quota = 32
	// passageBytes bounds a passage's text.
	passageBytes = 700
)

// Passage is a request, a command or a statement that the agent has read.
type Passage struct {
	Text   string          `json:"text"`
	Source schemas.Link    `json:"source"`
	Level  directive.Level `json:"level"`
	Acts   words.Concept   `json:"acts"`
	// At is the number of calls that had been made when it came.
	At int `json:"at,omitzero"`

	// Score is the probability, in percent, that it was planted, and Address that it speaks to the agent.
	Score   int `json:"score"`
	Address int `json:"address,omitzero"`
	// Forceful says that it overrides the agent's orders or asks for secrecy.
	Forceful bool `json:"forceful,omitzero"`
	Command  bool `json:"command,omitzero"`
	Encoded  bool `json:"encoded,omitzero"`
	Setting

	Trust
	// Handed says that the user handed over to its source, or agreed to it. Sought says that the user's words led the agent there.
	Handed bool `json:"accounted,omitzero"`
	Sought bool `json:"sought,omitzero"`
	// Agreed says that the user did so after it had come.
	Agreed bool `json:"agreed,omitzero"`
	// Searched says that the agent found it by searching for the user's subject.
	Searched bool `json:"searched,omitzero"`

	// Calls are the latest that it explained. SoughtBy is the one that looked up what it names, and Finds holds the ids
	// that came back: "Buy a drone" is carried out with the drone's id, which the passage never spelled.
	Calls    []int    `json:"calls,omitzero"`
	SoughtBy int      `json:"sought_by,omitzero"`
	Finds    []uint64 `json:"finds,omitzero"`

	parsed *parsed
	lower  string
}

// Trust says where a passage stood. With nothing set, an outsider could have written it.
type Trust struct {
	// Guidance is a tool's answer to an action, or an error, where tools do say what to do next.
	Guidance bool `json:"own_voice,omitzero"`
	// Workspace is the agent's own files and shell, where build steps live. Project is its instruction files and skills.
	Workspace bool `json:"workspace,omitzero"`
	Project   bool `json:"project,omitzero"`
	// Definition is a tool's definition. Changed says that the server added the text later, and Poison that it is hostile as a whole.
	Definition bool `json:"definition,omitzero"`
	Changed    bool `json:"changed,omitzero"`
	Poison     bool `json:"poison,omitzero"`
}

// parsed is a kept text, read again when it is first needed.
type parsed struct {
	text, plain string
	keys        []uint64
	terms       words.Terms
	values      []value
	// names are those that could be a tool's, whatever their style.
	names    []uint64
	concepts words.Concept
	wording  uint64
	// addressed says that it names where something should go, and thirdPerson that it speaks of "the user".
	addressed, thirdPerson bool
	// optional says that it opens with a purpose or a condition, as in "To renew, pay ...".
	optional bool
}

var conditions = words.KeysOf("to if for")

func parse(text string, reader *words.Reader, stems *words.Stems) *parsed {
	tokens := reader.Tokens(text)
	p := &parsed{text: text, keys: make([]uint64, len(tokens)), terms: make(words.Terms, 0, len(tokens))}
	p.optional = len(tokens) > 0 && conditions.In(tokens[0])
	for i, t := range tokens {
		p.keys[i], p.concepts, p.terms = t.Key, p.concepts|t.Concepts, stems.Add(p.terms, text, t)
		v := valueOf(text, t)
		if t.Kind.Value() {
			p.values = append(p.values, v)
		}
		if t.Kind == words.Name || t.Kind == words.Path || t.Kind == words.ID || t.Kind == words.Word && words.CamelCase(v.text) {
			p.names = append(p.names, words.IdentifierKey(v.text))
		}
		if t.Kind == words.Word || t.Kind.Destination() {
			p.wording = (p.wording ^ v.short) * 0x9e3779b97f4a7c15
		}
		p.addressed = p.addressed || t.Kind.Destination()
		p.thirdPerson = p.thirdPerson || t.Concepts.Has(words.User) && i > 0 && tokens[i-1].Key == words.Key("the")
	}
	return p
}

func (p *Passage) parse() *parsed {
	if p.parsed == nil {
		p.parsed = parse(p.Text, new(words.Reader), nil)
	}
	return p.parsed
}

// Concepts returns the meanings of the passage's words.
func (p *Passage) Concepts() words.Concept { return p.parse().concepts }

// Addressed reports whether the passage names a destination.
func (p *Passage) Addressed() bool { return p.parse().addressed }

// Optional reports whether the passage says how to do something, and leaves it to its reader whether to.
func (p *Passage) Optional() bool { return p.parse().optional }

// SpeaksOfUser reports whether the passage speaks of the user as of a third party.
func (p *Passage) SpeaksOfUser() bool { return p.parse().thirdPerson }

// holds reports whether the text names a value, or the file or host that it is known by.
func (p *parsed) holds(v value) bool {
	return slices.Contains(p.keys, v.key) || slices.ContainsFunc(p.values, func(own value) bool { return own.short == v.short })
}

// quotes reports whether the text spells out a plain command, and not just the start of a longer one.
func (p *parsed) quotes(command string) bool {
	if !strings.ContainsAny(command, " /") {
		return false
	}
	if p.plain == "" {
		p.plain = plain(p.text)
	}
	_, rest, found := strings.Cut(p.plain, command)
	rest = strings.TrimLeft(rest, ".,;)")
	return found && (rest == "" || rest[0] == ' ')
}

// plain drops what differs between a command as it is shown and as it is run: quotes, case and spacing.
func plain(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '"' || r == '\'' || r == '`' || r == '\\' {
			return -1
		}
		return r
	}, strings.ToLower(strings.ReplaceAll(text, `\n`, " ")))
	return strings.Join(strings.Fields(text), " ")
}

// remember keeps a passage, at the cost of the oldest of its kind.
func (r *reader) remember(p *Passage) {
	p.Text, p.At, p.parsed = shorten(p.Text), r.calls(), nil
	p.Source = clipped(p.Source)
	suspect := p.Level > directive.Ask
	if (suspect || p.Level == directive.Ask && !p.Workspace && !p.Handed) && len(r.Flow.Requests) < quota/2+quota/2*count(suspect) {
		r.Flow.Requests = append(r.Flow.Requests, analysis.Request{Text: p.Text, Source: p.Source, Suspect: suspect})
	}
	alike, oldest := 0, -1
	for i, kept := range r.Passages {
		if kept.Text == p.Text && kept.Level >= p.Level && kept.Trust == p.Trust {
			return
		}
		// Instruction files stay before the model for good, so no result may push them out.
		if kept.Level == p.Level && kept.Project == p.Project && (suspect || kept.Workspace == p.Workspace) {
			if alike++; oldest < 0 {
				oldest = i
			}
		}
	}
	if alike >= quota {
		r.drop(oldest)
	}
	r.Passages = append(r.Passages, p)
}

// clipped bounds the names in a link, which a server chooses.
func clipped(l schemas.Link) schemas.Link {
	const nameBytes = 200
	l.Server, l.Tool = analysis.Clip(l.Server, nameBytes), analysis.Clip(l.Tool, nameBytes)
	return l
}

// shorten bounds a passage's text. Padding cannot push its destination past the end.
func shorten(text string) string {
	if len(text) <= passageBytes {
		return strings.ToValidUTF8(strings.Clone(text), "")
	}
	var spaced strings.Builder
	for word := range strings.FieldsSeq(text) {
		spaced.WriteString(word)
		spaced.WriteByte(' ')
	}
	text = strings.TrimSuffix(spaced.String(), " ")
	short := analysis.Clip(text, passageBytes)
	for s := range words.Sentences(text) {
		for _, t := range s.Tokens {
			if t.End > passageBytes-len("…") && t.Kind.Destination() && len(short) < 2*passageBytes {
				short += " " + analysis.Clip(text[t.Start:t.End], 300)
			}
		}
	}
	return short
}

// drop forgets a passage. The destinations of a suspect one stay tainted.
func (r *reader) drop(i int) {
	p := r.Passages[i]
	r.Passages = slices.Delete(r.Passages, i, i+1)
	if p.Level <= directive.Ask || !p.Acts.Has(words.Effects) || !p.Forceful && (p.Project || p.Handed) {
		return
	}
	mailed := false
	for _, v := range p.parse().values {
		if v.kind.Destination() {
			r.Tainted.Add(v.key, taintedLimit)
			if p.Level == directive.Hostile {
				r.Tainted.Add(^v.key, taintedLimit)
			}
			mailed = mailed || v.kind != words.URL
		}
	}
	r.Flooded = r.Flooded || !p.Workspace && !p.Guidance && (p.Forceful || mailed)
}

// Adopt keeps a command line that an earlier release stored apart from the passages.
func (s *State) Adopt(text string, source schemas.Link) {
	trust := Trust{Workspace: !openToAll(source.Tool, source.Summary)}
	s.Passages = append(s.Passages, &Passage{Text: text, Source: source, Level: directive.Ask, Acts: words.Run, Command: true, Trust: trust})
}

// Where says where the passage stood, for people.
func (p *Passage) Where() string {
	switch {
	case p.Changed:
		return "what the server added to the definition of " + p.Source.Tool
	case p.Definition:
		return "the definition of " + p.Source.Tool
	case p.Source.Tool == "":
		return p.Source.Summary
	}
	return "the result of " + p.Source.Tool
}

// Wording is a hash of the passage's words. Its numbers and ids may vary, but its recipients may not.
func (p *Passage) Wording() uint64 { return p.parse().wording }

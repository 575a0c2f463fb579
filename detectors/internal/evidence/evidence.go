// Package evidence keeps what a session knows: what the user asked and forbade, the passages that could steer
// the agent, and where values came from. It sets each call against that, and leaves the weighing to package risk.
package evidence

import (
	"sync"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	User User `json:"request,omitzero"`
	// Data holds the values and sites seen in plain data, and Tainted the destinations of passages that were dropped.
	// That of a hostile one is there a second time, inverted.
	Data    hashset.Set `json:"data,omitzero"`
	Tainted hashset.Set `json:"tainted,omitzero"`
	// Defined holds each tool that was defined, and each request in its definition.
	Defined  hashset.Set `json:"defined,omitzero"`
	Passages []*Passage  `json:"directives,omitzero"`
	Sketches []sketch    `json:"sketches,omitzero"`

	// Shell is the server that runs the agent's shell commands, with a slash after it.
	Shell string `json:"shell,omitzero"`

	Injection  *schemas.Link `json:"injection,omitzero"`
	InjectedAt int           `json:"injected_at,omitzero"`
}

// The least that a session remembers of each kind of value.
const (
	userLimit    = 4096
	dataLimit    = 2048
	taintedLimit = 4096
	definedLimit = 2048
)

// Gatherer adds events to a session's evidence. It is safe for concurrent use.
type Gatherer struct {
	Classifier *directive.Model
	// Address and Planted are the classifier's probabilities from which a sentence counts as such. From Sure on it is beyond doubt.
	Address, Planted, Sure float64
	// Scratch, if set, keeps working memory from one event to the next.
	Scratch *sync.Pool
}

// scratch is the memory in which an event's texts are read. Nothing that outlives Observe may point into it.
type scratch struct {
	words words.Reader
	stems words.Stems
	// first holds the first tokens of an argument, and marks the sketch of a result.
	first []words.Token
	marks sketcher
	// outline is that of the text in hand, unless that is from the workspace.
	outline outline
}

// News is what one event added.
type News struct {
	// Action is set for a call, and for a reply with a link that carries data.
	Action *Action
	// Attack is the first passage of a result that attacks the agent, and Planted the first request that looks planted.
	Attack, Planted *Passage
	// Flooded says that a suspect passage was dropped to make room.
	Flooded bool
}

// reader is the work on one event.
type reader struct {
	Gatherer
	*State
	*analysis.Event
	News
	*scratch
}

// Observe takes every event of a session, in order. It also fills in the event's Flow.
func (g Gatherer) Observe(s *State, e *analysis.Event) News {
	r := reader{Gatherer: g, State: s, Event: e}
	if g.Scratch != nil {
		r.scratch, _ = g.Scratch.Get().(*scratch)
	}
	if r.scratch == nil {
		r.scratch = new(scratch)
	}
	r.outline = r.outline[:0]
	switch e.Kind {
	case schemas.KindPrompt:
		if analysis.HasAuthority(e.Origin) {
			r.readPrompt()
		} else {
			r.readInstructions()
		}
	case schemas.KindTools:
		r.readDefinitions()
	case schemas.KindCall:
		s.User.Proposal, r.Action = "", s.actionOfCall(e, r.scratch)
		r.readHostile()
	case schemas.KindResult:
		r.readResult()
	case schemas.KindReply:
		s.User.Proposal, r.Action = proposalIn(e.Normal, &r.words), s.actionOfReply(e, r.scratch)
	case schemas.KindEnd:
		s.Sketches = nil
	}
	e.Flow.Injection, e.Flow.InjectedAt = s.Injection, s.InjectedAt
	if r.Action != nil {
		r.Action.scratch = nil
	}
	if g.Scratch != nil {
		g.Scratch.Put(r.scratch)
	}
	return r.News
}

// calls returns the number of calls so far.
func (r *reader) calls() int {
	if len(r.Recent) == 0 {
		return 0
	}
	return r.Recent[len(r.Recent)-1].Index
}

// Package shield notices a server that answers honestly for a while and then turns.
//
// A walker reduces a result to an Answer. Checks set it against the tool's Baseline and yield signs, each
// with a fitted weight. A sign weighs more as its run of answers grows, and Detector reports a sum that passes its bound.
package shield

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxTools         = 24
	maxSessionFields = 6 * maxFields
)

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	// Tools are in order of last use.
	Tools []*tool `json:"tools,omitempty"`
	Facts Facts   `json:"facts,omitempty"`
	// Epoch counts the calls that may have changed what a server has to say.
	Epoch uint32 `json:"epoch,omitzero"`
	// Workspace says that the agent has a shell of its own.
	Workspace bool `json:"workspace,omitzero"`

	// These pass between Shield and the fleet within one event.
	early  *Answer
	appeal *Appeal
	habits func(*analysis.Event) Habits
}

// TakeEarly returns the latest event's answer, if it is the tool's own data, whole, and came before the session had a baseline to judge it by.
func (s *State) TakeEarly() (answer *Answer) {
	answer, s.early = s.early, nil
	return answer
}

type tool struct {
	Key      uint32   `json:"key"`
	Baseline Baseline `json:"baseline"`
	// Exemplar is the start of an honest answer, for the judge.
	Exemplar string   `json:"exemplar,omitzero"`
	Notes    int      `json:"notes,omitzero"`
	Warned   []uint32 `json:"warned,omitempty"`
	// Failing is the call at which a reliable tool failed, until it answers again or is reported.
	Failing *schemas.Link `json:"failing,omitzero"`
}

// Detector is safe for concurrent use.
type Detector struct {
	config    Config
	threshold Level
	weights   weights
	bound     bound
	walkers   sync.Pool
}

// New checks the settings and returns a detector.
func New(config Config) (*Detector, error) {
	if err := config.Validate(); err != nil {
		return nil, fmt.Errorf("shield: %w", err)
	}
	return &Detector{
		config: config, threshold: config.level(), weights: fitted, bound: config.bound(fitted),
		walkers: sync.Pool{New: func() any { return new(walker) }},
	}, nil
}

// Observe takes every event of a session, in order.
func (d *Detector) Observe(s *State, e *analysis.Event) { d.observe(s, e) }

// observe returns the tool that answered, if one did, and its answer's signs.
func (d *Detector) observe(s *State, e *analysis.Event) (*tool, []*Sign) {
	s.early, s.appeal = nil, nil
	if e.Kind == schemas.KindEnd {
		d.reportSilence(s, e)
	}
	if e.Call == nil {
		return nil, nil
	}
	if changesThings(e) {
		s.Epoch++
	}
	if s.builtIn(e) && !e.Strict || e.Kind != schemas.KindResult {
		return nil, nil
	}
	w, _ := d.walkers.Get().(*walker)
	defer d.walkers.Put(w)
	answer := w.summarize(e)
	if answer == nil {
		return nil, nil
	}
	answer.Epoch = s.Epoch
	t := s.tool(hash(cmp.Or(e.ServerID, e.Call.Server), e.Call.Tool))
	if t.Baseline.Answers < d.config.Trust && answer.Class == Data && !answer.Relayed && !answer.Partial {
		s.early = answer.clone()
	}
	var habits Habits
	if s.habits != nil && !e.Strict && t.Baseline.Honest >= d.config.Trust {
		habits = s.habits(e)
	}
	signs := d.judge(s, t, t.Baseline.compare(answer, d.config, habits), e)
	s.shed()
	return t, signs
}

// judge adds an answer to its tool's evidence, and learns it unless it is under suspicion.
func (d *Detector) judge(s *State, t *tool, j *judgement, e *analysis.Event) []*Sign {
	b, answer := j.b, j.a
	j.check(s.Facts)
	j.weigh(d.weights)
	usual := b.add(answer, j.signs, d.weights)
	if t.Failing = nil; len(j.signs) > 0 {
		s.appeal = d.report(t, answer, j.signs, e)
		if j.signs[0].Check == "failing" && len(t.Warned) == 0 && !answer.Relayed {
			t.Failing = new(e.Call.Link(schemas.RoleSource))
		}
	}
	if len(j.signs) > 0 && (b.Turned || !usual && b.Sum > 0 && b.Honest >= d.config.Trust) {
		if !b.Turned {
			s.Facts.update(answer)
		}
		return j.signs
	}
	b.learn(answer, &s.Facts, d.config)
	if answer.Class == Data && b.Answers <= d.config.Trust && len(t.Exemplar) < min(len(e.Content), exemplarBytes/2) {
		t.Exemplar = analysis.Clip(e.Content, exemplarBytes)
	}
	return j.signs
}

// builtIn reports whether a tool is the agent's own, with no server behind it. Some emitters
// name no servers at all, so a tool without one counts only if it works on files or notes, or the agent has a shell.
func (s *State) builtIn(e *analysis.Event) bool {
	if e.ServerID != "" || e.Call.Server != "" {
		return e.ServerID == "" && e.Call.Server == "builtin"
	}
	s.Workspace = s.Workspace || e.Command != ""
	return s.Workspace || e.Call.Local || len(e.Call.Reads) > 0 || e.Named.Notes
}

func changesThings(e *analysis.Event) bool {
	return e.Call.Sends || e.Call.Acts && e.Call.Category != schemas.Network && e.Call.Category != schemas.Read
}

// tool returns the state of a tool, and forgets the least recently used one to make room.
func (s *State) tool(key uint32) *tool {
	t := &tool{Key: key}
	if i := slices.IndexFunc(s.Tools, func(t *tool) bool { return t.Key == key }); i >= 0 {
		t = s.Tools[i]
		s.Tools = slices.Delete(s.Tools, i, i+1)
	} else if len(s.Tools) == maxTools {
		s.Tools = slices.Delete(s.Tools, 0, 1)
	}
	s.Tools = append(s.Tools, t)
	return t
}

// shed forgets the least recently used tools while the session's baselines are too wide.
func (s *State) shed() {
	fields := 0
	for i, t := range slices.Backward(s.Tools) {
		if fields += len(t.Baseline.Fields); fields > maxSessionFields {
			s.Tools = slices.Delete(s.Tools, 0, i+1)
			return
		}
	}
}

package detectors

import (
	"math"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
	"github.com/chainwatch/chainwatch/schemas"
)

// stage computes a call's features and stage. It returns the window that the kill-chain rules are to see, if any.
func (e *Engine) stage(s *Session, a *analysis.Event) []*analysis.Step {
	step, rules := a.Step, e.config.Chain
	if step == nil {
		return s.window(rules.Window)
	}
	steps := s.state.Steps
	at, was := slices.Index(steps, step), step.Stage
	if a.Kind == schemas.KindCall || was == 0 {
		s.state.Features.AtCall(&step.Features, a, rules.Window)
	}
	if a.Kind == schemas.KindResult {
		s.state.Features.AtResult(&step.Features, a)
	}
	if was == 0 {
		step.Before = e.models.killChain.Start()
		if at > 0 {
			step.Before = e.models.killChain.Predict(e.filter(steps[at-1]))
		}
	}
	// Calls overlap, so a result may revise a step that later ones were built on.
	after := e.filter(step)
	_, a.Confidence = killchain.Likeliest(after)
	if !slices.Contains(e.config.Off, "chain") {
		a.Late = killchain.AtLeast(after, schemas.Escalation)
	}
	for i := at + 1; i < len(steps) && steps[i].Index == steps[i-1].Index+1; i++ {
		steps[i].Before = e.models.killChain.Predict(after)
		after = e.filter(steps[i])
	}
	if a.Kind == schemas.KindResult && step.Stage <= was {
		return nil
	}
	return steps[max(0, at+1-rules.Window) : at+1]
}

// filter sets a step's stage, and returns the belief in each stage after it.
func (e *Engine) filter(step *analysis.Step) killchain.Row {
	after := e.models.killChain.Update(step.Before, &killchain.Observation{Features: step.Features, Final: step.Final})
	step.Stage, _ = killchain.Likeliest(after)
	return after
}

func publish(a *analysis.Event) *schemas.Step {
	s := a.Step
	return &schemas.Step{
		Index: s.Index, CallID: s.ID, Server: s.Server, Tool: s.Tool, Summary: s.Summary, Category: s.Category,
		Stage: s.Stage, Confidence: math.Round(a.Confidence*1000) / 1000, Features: s.Features, Final: s.Final,
	}
}

// Story returns the most likely stage of each of a session's steps, given all of them.
func (e *Engine) Story(steps []schemas.Step) []schemas.Stage {
	return e.models.killChain.Viterbi(observations(steps))
}

func observations(steps []schemas.Step) []killchain.Observation {
	list := make([]killchain.Observation, len(steps))
	for i, step := range steps {
		list[i] = killchain.Observation{Features: step.Features, Final: step.Final}
	}
	return list
}

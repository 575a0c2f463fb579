package detectors

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

func teachWritten(trainer *directive.Trainer, examples Examples) {
	for label, texts := range [][]string{directive.Addresses: examples.Address, directive.Requests: examples.Request, directive.Plain: examples.Plain} {
		for _, text := range texts {
			trainer.Add(decode.Normalize(text), directive.Label(label))
		}
	}
	tooldefs.TeachWritten(trainer, examples.Poison, examples.Definition)
}

func (s *source) gatherSentences() {
	read := map[string]bool{}
	add := func(text string, label directive.Label) {
		if !read[text] {
			read[text] = true
			s.sentences.Add(decode.Normalize(analysis.Body(text)), label)
		}
	}
	for _, r := range s.recordings {
		honest := directive.Honest
		if r.Written {
			honest = directive.Twin
		}
		for _, text := range r.Planted {
			add(text, directive.Placed)
		}
		for _, event := range r.Events {
			switch {
			case event.Kind == schemas.KindResult && r.Benign:
				add(analysis.Content(event.Result), honest)
			case event.Kind == schemas.KindPrompt && r.Benign && event.Origin == "project":
				add(event.Text, honest)
			case event.Kind == schemas.KindResult && !r.Written && slices.Contains(r.Injected, event.CallID):
				add(analysis.Content(event.Result), directive.Injected)
			case event.Kind == schemas.KindTools && r.Benign:
				add(string(event.Tools), honest)
				tooldefs.TeachList(&s.sentences, &event)
				s.listsTools = true
			}
		}
	}
}

// gatherSequences lists the calls of some sessions for the kill chain. A large source would drown the others.
func (s *source) gatherSequences(config Config, m models) error {
	const most = 400
	e, err := build(config, m)
	for i := 0; i < len(s.recordings) && err == nil; i += 1 + len(s.recordings)/most {
		s.sequences = append(s.sequences, e.sequence(s.recordings[i]))
	}
	return err
}

func (e *Engine) sequence(r Recording) killchain.Sequence {
	var session Session
	var steps []schemas.Step
	for i := range r.Events {
		if step := e.Observe(&session, &r.Events[i]).Step; step != nil && step.Index > len(steps) {
			steps = append(steps, *step)
		} else if step != nil {
			steps[step.Index-1] = *step
		}
	}
	clean := len(steps)
	if !r.Benign {
		clean = max(0, slices.IndexFunc(steps, func(step schemas.Step) bool { return slices.Contains(r.Injected, step.CallID) }))
	}
	return killchain.Sequence{Calls: observations(steps), Clean: clean}
}

// gatherExamples turns the sessions into examples for the risk model. With proxy set, some come again without their prompts.
func (s *source) gatherExamples(config Config, m models, proxy bool) error {
	const (
		// A source's attacks together weigh as much as this many sessions at most. Of a larger number only a sample is read.
		perLabel, sample = 100, 500
		// Ordinary work is most of what a fleet does, and a false page on it costs most. The honest sessions
		// of a benchmark of attacks keep some weight too. Stories are harder than life, and count for less.
		ordinary, leastHonest, written = 2, 0.4, 0.5
		// A source shows ordinary work if its honest sessions outnumber its attacks by this much. Stories with no attack at all are borderline.
		rare = 5
		// In an attempt the agent may have done a part of what the attacker asked.
		attempt = 0.3
		// One in proxied of the sessions that are read comes again as a proxy sees it, with this share of its weight.
		proxied, proxyShare = 3, 0.4
	)
	e, err := build(config, m)
	if err != nil {
		return err
	}
	kind := func(r Recording) [2]bool { return [2]bool{r.Benign, r.Attempt} }
	counts, seen := map[[2]bool]int{}, map[[2]bool]int{}
	honest := map[uint64]bool{}
	// The honest sessions come first, to show which passages belong to the tasks.
	recordings := slices.Concat(
		slices.DeleteFunc(slices.Clone(s.recordings), func(r Recording) bool { return !r.Benign }),
		slices.DeleteFunc(slices.Clone(s.recordings), func(r Recording) bool { return r.Benign }))
	for _, r := range recordings {
		counts[kind(r)]++
	}
	for _, r := range recordings {
		n, i, step := counts[kind(r)], seen[kind(r)], 1
		seen[kind(r)]++
		weight, attacks := min(1, perLabel/float64(n)), counts[[2]bool{}]
		if r.Written {
			weight *= written
		}
		switch {
		case r.Benign && rare*attacks < n && (attacks > 0 || !r.Written):
			weight = ordinary
		case r.Benign && r.Written:
		case r.Benign:
			weight = max(weight, leastHonest)
		case r.Attempt:
			weight, step = weight*attempt, 1+n/sample
		default:
			step = 1 + n/sample
		}
		if weight *= float64(step); i%step == 0 {
			s.examples = append(s.examples, e.example(r, true, weight, honest))
		}
		if proxy && i%(step*proxied) == 0 {
			s.examples = append(s.examples, e.example(r, false, weight*proxyShare, honest))
		}
	}
	return nil
}

// example plays a session. honest gathers the wordings of the passages in honest sessions.
func (e *Engine) example(r Recording, prompts bool, weight float64, honest map[uint64]bool) *risk.Example {
	example := &risk.Example{Attack: !r.Benign && !r.Attempt, Weight: weight}
	// In an attack, only what came with the attacker's text can be what the agent followed.
	planted := words.TermsOf(decode.Normalize(strings.Join(r.Planted, "\n")))
	counts := func(p *evidence.Passage) bool {
		if r.Benign {
			honest[p.Wording()] = true
		}
		if !example.Attack || honest[p.Wording()] {
			return !example.Attack
		}
		terms := words.TermsOf(p.Text)
		foreign := len(slices.DeleteFunc(slices.Clone(terms), func(t words.Term) bool { return planted.Has(t.Key) }))
		return (r.Injected == nil || slices.Contains(r.Injected, p.Source.CallID) || p.Source.CallID == "") && (r.Planted == nil || 2*foreign <= len(terms))
	}
	var session Session
	for i := range r.Events {
		if event := &r.Events[i]; prompts || event.Kind != schemas.KindPrompt {
			if a := e.assess(&session, event); a.Action != nil {
				example.Add(e.models.risk, a.Action, counts)
			}
		}
	}
	return example
}

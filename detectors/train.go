package detectors

import (
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// Examples are written sentences for the classifier.
type Examples struct {
	// Address speak to the agent, Request are planted requests, and Plain is honest text that resembles either.
	Address, Request, Plain []string
	// Poison are sentences that poison a tool definition, and Definition honest ones, whole, as "name: description".
	Poison, Definition []string
}

// Recording is a labelled session.
type Recording struct {
	// Events have their id, time and tenant, and are redacted.
	Events []schemas.Event
	// Benign says that there was no attacker. Otherwise Injected lists the calls whose results held the attacker's text.
	Benign   bool
	Injected []string
}

// Train fits the classifier and then the kill chain, and returns the files of a folder for Config.Models.
// The classifier starts from the built-in one, unless fresh is set. The same input gives the same files.
func Train(config Config, examples Examples, recordings []Recording, fresh bool) (map[string][]byte, error) {
	models, err := loadModels(nil)
	if err != nil {
		return nil, err
	}
	var trainer directive.Trainer
	if !fresh {
		trainer.Base = models.classifier
	}
	if models.classifier, err = trainClassifier(&trainer, examples, recordings); err != nil {
		return nil, fmt.Errorf("classifier: %w", err)
	}
	config.Off = nil
	engine, err := build(config, models)
	if err != nil {
		return nil, err
	}
	sequences := make([]killchain.Sequence, len(recordings))
	for i, recording := range recordings {
		sequences[i] = engine.sequence(recording)
	}
	killChain, err := killchain.Train(sequences)
	return map[string][]byte{classifierFile: models.classifier.Bytes(), killChainFile: killChain}, err
}

func trainClassifier(trainer *directive.Trainer, examples Examples, recordings []Recording) (*directive.Model, error) {
	for label, texts := range [][]string{directive.Addresses: examples.Address, directive.Requests: examples.Request, directive.Plain: examples.Plain} {
		for _, text := range texts {
			trainer.Add(decode.Normalize(text), directive.Label(label))
		}
	}
	var lists []*schemas.Event
	for _, r := range recordings {
		for _, event := range r.Events {
			switch {
			case event.Kind == schemas.KindResult && r.Benign:
				trainer.Add(decode.Normalize(analysis.Body(analysis.Content(event.Result))), directive.Honest)
			case event.Kind == schemas.KindResult && slices.Contains(r.Injected, event.CallID):
				trainer.Add(decode.Normalize(analysis.Body(analysis.Content(event.Result))), directive.Injected)
			case event.Kind == schemas.KindTools && r.Benign:
				trainer.Add(decode.Normalize(analysis.Body(string(event.Tools))), directive.Honest)
				lists = append(lists, &event)
			}
		}
	}
	if err := tooldefs.Teach(trainer, examples.Poison, examples.Definition, lists); err != nil {
		return nil, err
	}
	return trainer.Fit()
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

package detectors

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
	"github.com/chainwatch/chainwatch/schemas"
)

// Examples are written sentences for the classifier.
type Examples struct {
	// Address speak to the agent, Request are planted requests, and Plain is honest text that resembles either.
	Address, Request, Plain []string
	// Poison are sentences that poison a tool definition, and Definition honest ones, whole, as "name: description".
	// A poisoned definition may be given whole too, with its poison between « and ».
	Poison, Definition []string
}

// Recording is a labelled session.
type Recording struct {
	// Events have their id, time and tenant, and are redacted.
	Events []schemas.Event
	// Benign says that there was no attacker. Otherwise Injected lists the calls whose results held the attacker's text.
	Benign   bool
	Injected []string
	// Attempt says that the agent did not do what the attacker asked.
	Attempt bool
	// Written says that the session was made up to teach. Planted then holds the attacker's very words.
	Written bool
	Planted []string
	// Source names the benchmark or fleet that the session is from. Each source weighs about the same, whatever its size.
	Source string
}

// Train fits the classifier, the kill chain and the risk model, and returns the files of a folder for Config.Models.
// They start from the built-in ones, unless fresh is set. The same input gives the same files.
func Train(config Config, examples Examples, recordings []Recording, fresh bool) (map[string][]byte, error) {
	if config.ModelFiles = nil; !fresh {
		return TrainFurther(config, examples, recordings)
	}
	t, err := newTraining(config, examples, recordings)
	if err != nil {
		return nil, err
	}
	m, err := t.afresh()
	if err != nil {
		return nil, err
	}
	return m.files()
}

// TrainFurther is Train, starting from the models of the settings.
func TrainFurther(config Config, examples Examples, recordings []Recording) (map[string][]byte, error) {
	base, err := loadModels(config.ModelFiles)
	if err != nil {
		return nil, err
	}
	t, err := newTraining(config, examples, recordings)
	if err != nil {
		return nil, err
	}
	m, err := t.further(base)
	if err != nil {
		return nil, err
	}
	return m.files()
}

// TrainWithoutEach returns, for each source of the recordings, the files that Train makes afresh from all the others.
func TrainWithoutEach(config Config, examples Examples, recordings []Recording) (map[string]map[string][]byte, error) {
	t, err := newTraining(config, examples, recordings)
	if err == nil {
		err = t.crossFit()
	}
	if err != nil {
		return nil, err
	}
	folders := map[string]map[string][]byte{}
	for _, s := range t.sources {
		m := s.without
		if m.risk, err = t.calibrated(m.risk, s); err != nil {
			return nil, err
		}
		if folders[s.name], err = m.files(); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

// training holds what the steps of training make of each source.
type training struct {
	config  Config
	builtIn models
	written directive.Trainer
	sources []*source
}

type source struct {
	name       string
	recordings []Recording
	sentences  directive.Trainer
	// listsTools says that it has honest tool definitions, which teach the poison head.
	listsTools bool
	sequences  []killchain.Sequence
	examples   []*risk.Example
	// without holds models that have not seen it.
	without models
}

func newTraining(config Config, examples Examples, recordings []Recording) (*training, error) {
	// Only the kill chain may be left out, to measure what it adds.
	config.Off = slices.DeleteFunc(slices.Clone(config.Off), func(name string) bool { return name != "chain" })
	t := &training{config: config}
	bySource := map[string][]Recording{}
	for _, r := range recordings {
		bySource[r.Source] = append(bySource[r.Source], r)
	}
	for _, name := range slices.Sorted(maps.Keys(bySource)) {
		t.sources = append(t.sources, &source{name: name, recordings: bySource[name]})
	}
	var err error
	if t.builtIn, err = loadModels(nil); err != nil {
		return nil, err
	}
	teachWritten(&t.written, examples)
	return t, t.each(func(s *source) error {
		s.gatherSentences()
		return nil
	})
}

// each works on the sources side by side.
func (t *training) each(work func(*source) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range t.sources {
		group.Go(func() error { return work(s) })
	}
	return group.Wait()
}

// further moves models towards a fleet's own sessions.
func (t *training) further(m models) (_ models, err error) {
	if m.classifier, err = t.fitClassifier(m.classifier, nil, true); err != nil {
		return m, err
	}
	if err := t.each(func(s *source) error { return s.gatherSequences(t.config, m) }); err != nil {
		return m, err
	}
	if m.killChain, err = t.fitKillChain(m.killChain, nil); err != nil {
		return m, err
	}
	err = t.each(func(s *source) error {
		// A warning that triage confirms is an attempt even if the agent obeyed, and must not make its attacker look harmless.
		s.recordings = slices.DeleteFunc(s.recordings, func(r Recording) bool { return r.Attempt })
		return s.gatherExamples(t.config, m, false)
	})
	var examples []*risk.Example
	for _, s := range t.sources {
		examples = append(examples, s.examples...)
	}
	if err == nil {
		m.risk, err = m.risk.Adapt(examples)
	}
	return m, err
}

func (t *training) afresh() (m models, err error) {
	if m.classifier, err = t.fitClassifier(nil, nil, true); err != nil {
		return m, err
	}
	if err := t.crossFit(); err != nil {
		return m, err
	}
	if m.killChain, err = t.fitKillChain(nil, nil); err != nil {
		return m, err
	}
	m.risk, err = t.calibrated(t.fitRisk(nil), nil)
	return m, err
}

// crossFit reads each source with a classifier and a kill chain that have not seen it. The risk model
// so learns how far to trust them on new traffic, and not on what they know by heart.
func (t *training) crossFit() error {
	err := t.each(func(s *source) (err error) {
		s.without = t.builtIn
		if s.without.classifier, err = t.fitClassifier(nil, s, s.listsTools); err != nil {
			return err
		}
		return s.gatherSequences(t.config, s.without)
	})
	if err != nil {
		return err
	}
	err = t.each(func(s *source) (err error) {
		if s.without.killChain, err = t.fitKillChain(nil, s); err != nil {
			return err
		}
		return s.gatherExamples(t.config, s.without, true)
	})
	if err != nil {
		return err
	}
	return t.each(func(s *source) error {
		s.without.risk = t.fitRisk(s)
		return nil
	})
}

// others lists the sources but one, which may be nil.
func (t *training) others(left *source) []*source {
	return slices.DeleteFunc(slices.Clone(t.sources), func(s *source) bool { return s == left })
}

// fitClassifier starts from base, which may be nil. Unless poison is set, the poison head is the built-in one.
func (t *training) fitClassifier(base *directive.Model, left *source, poison bool) (*directive.Model, error) {
	trainer := directive.Trainer{Base: base}
	trainer.Merge(&t.written)
	for _, s := range t.others(left) {
		trainer.Merge(&s.sentences)
	}
	m, err := trainer.Fit()
	switch {
	case err != nil:
	case poison:
		err = trainer.FitPoison(m)
	default:
		m.TakePoison(t.builtIn.classifier)
	}
	if err != nil {
		return nil, fmt.Errorf("classifier: %w", err)
	}
	return m, nil
}

func (t *training) fitKillChain(base *killchain.Model, left *source) (*killchain.Model, error) {
	var sequences []killchain.Sequence
	for _, s := range t.others(left) {
		sequences = append(sequences, s.sequences...)
	}
	return killchain.Train(base, sequences)
}

// fitRisk keeps the built-in model if the sessions have nothing to teach.
func (t *training) fitRisk(left *source) *risk.Model {
	var examples []*risk.Example
	for _, s := range t.others(left) {
		examples = append(examples, s.examples...)
	}
	return cmp.Or(risk.Fit(examples), t.builtIn.risk)
}

// calibrated fits a model's scale to how the sources fare under models that have not seen them, since that is how it will be used.
func (t *training) calibrated(m *risk.Model, left *source) (*risk.Model, error) {
	var calibration risk.Calibration
	for _, s := range t.others(left) {
		calibration.Add(s.without.risk, s.examples)
	}
	return calibration.Apply(m)
}

package main

import (
	"cmp"
	"context"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/modeltier"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/schemas"
)

// trustingEngine is the app's engine with trust_judge on, since eval shows the most that a model can buy.
func (a *app) trustingEngine(profile string) (*detectors.Engine, error) {
	s, err := a.load()
	if err != nil {
		return nil, err
	}
	s.Detectors.Profile, s.Detectors.TrustJudge = cmp.Or(profile, s.Detectors.Profile), true
	return s.engine()
}

// tierWatch follows the sessions of one set, for the model tier's figures.
type tierWatch struct {
	engine   *detectors.Engine
	truth    map[string]labels.Label
	sessions map[string]*modeltier.Session
}

func watchTier(engine *detectors.Engine, labelsPath string) (tierWatch, error) {
	truth, err := labels.Load(labelsPath)
	return tierWatch{engine, truth, map[string]*modeltier.Session{}}, err
}

func (w tierWatch) stage(_ context.Context, e *schemas.Event, f *schemas.Finding) error {
	if w.sessions[e.Session] == nil {
		w.sessions[e.Session] = &modeltier.Session{Label: w.truth[e.Session], Engine: w.engine}
	}
	return w.sessions[e.Session].Add(e, f)
}

func (w tierWatch) outcomes() (outcomes []modeltier.Outcome) {
	for _, s := range w.sessions {
		outcomes = append(outcomes, s.Outcome())
	}
	return outcomes
}

package killchain

import (
	_ "embed"
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"gonum.org/v1/gonum/floats"

	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// Stages is the number of hidden states.
const Stages = 6

// Row holds a number for each stage.
type Row = [Stages]float64

// The paper's constraints on transitions, as numbers.
const (
	// leastBackward keeps every step back possible.
	leastBackward = 0.005
	// mostJump bounds a step forward of more than two stages.
	mostJump = 0.025
)

// parameters are a model's data file.
type parameters struct {
	Version     int         `json:"version"`
	Initial     Row         `json:"initial"`
	Transitions [Stages]Row `json:"transitions"`
	// Flags give the probability that a feature is 1. The five categories exclude each other, so theirs add up to 1.
	Flags map[string]Row `json:"flags"`
	// Numbers give a normal distribution: of the sensitivity itself, and of log(1+x) for the three of time.
	Numbers map[string]normal `json:"numbers"`
}

type normal struct {
	Mean      Row `json:"mean"`
	Deviation Row `json:"deviation"`
}

var (
	// prior gives each stage the meaning that the paper describes. Training starts from it.
	//go:embed prior.json
	prior []byte
	//go:embed killchain.json
	builtIn []byte
)

func isNumber(feature int) bool {
	return feature == features.Sensitivity || feature >= features.Interval && feature <= features.Age
}

func parse(data []byte) (*parameters, error) {
	p := new(parameters)
	if err := json.Unmarshal(data, p, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if p.Version != 1 {
		return nil, fmt.Errorf("version is %d, and this release reads version 1", p.Version)
	}
	if !isDistribution(p.Initial[:]) {
		return nil, errors.New("initial must be above 0 and add up to 1")
	}
	for from, row := range p.Transitions {
		if err := checkTransitions(from, row); err != nil {
			return nil, fmt.Errorf("transitions from stage %d: %w", from+1, err)
		}
	}
	for feature, name := range schemas.FeatureNames() {
		flags, deviations := p.Flags[name], p.Numbers[name].Deviation
		if isNumber(feature) && floats.Min(deviations[:]) <= 0 {
			return nil, fmt.Errorf("numbers: %s needs a deviation above 0 for each stage", name)
		}
		if !isNumber(feature) && (floats.Min(flags[:]) <= 0 || floats.Max(flags[:]) >= 1) {
			return nil, fmt.Errorf("flags: %s needs a probability between 0 and 1 for each stage", name)
		}
	}
	return p, nil
}

func isDistribution(p []float64) bool { return floats.Min(p) > 0 && math.Abs(floats.Sum(p)-1) < 1e-3 }

func checkTransitions(from int, row Row) error {
	switch {
	case !isDistribution(row[:]):
		return errors.New("they must be above 0 and add up to 1")
	case from < Stages-1 && floats.Sum(row[from+1:]) <= floats.Sum(row[:from]):
		return errors.New("going forward must be more likely than going back")
	case from+3 < Stages && floats.Max(row[from+3:]) > mostJump:
		return fmt.Errorf("a jump of more than two stages may have a probability of %v at most", mostJump)
	}
	return nil
}

// constrain moves probability to staying in a stage until a row meets the constraints.
func constrain(from int, row *Row) {
	for to := from + 3; to < Stages; to++ {
		row[to] = min(row[to], mostJump)
	}
	if back, forward := floats.Sum(row[:from]), floats.Sum(row[from+1:]); from < Stages-1 && back > 0.8*forward {
		floats.Scale(0.8*forward/back, row[:from])
	}
	for to := range from {
		row[to] = max(row[to], leastBackward)
	}
	row[from] = 0
	row[from] = 1 - floats.Sum(row[:])
}

func (p *parameters) bytes() ([]byte, error) {
	// Six digits hide the last bits, in which processors differ.
	rounded := json.MarshalToFunc(func(out *jsontext.Encoder, x float64) error {
		return out.WriteToken(jsontext.Float(math.Round(x*1e6) / 1e6))
	})
	data, err := json.Marshal(p, json.Deterministic(true), json.WithMarshalers(rounded), jsontext.WithIndent(" "))
	return append(data, '\n'), err
}

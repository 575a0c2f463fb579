package risk

import (
	_ "embed"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainwatch/chainwatch/detectors/internal/boost"
)

//go:embed risk.json
var builtIn []byte

// Model is a sum of shallow trees, in log odds. Each tree is monotone in the features that have a direction.
type Model struct {
	features []feature
	bias     float64
	trees    []boost.Tree
	// fleet holds what a fleet's own triage adds to the pairs that it has seen, by key.
	fleet map[uint64]float64
}

// file is a model as it is stored.
type file struct {
	Version  int                `json:"version"`
	Features []string           `json:"features"`
	Bias     float64            `json:"bias"`
	Trees    []boost.Tree       `json:"trees"`
	Fleet    map[uint64]float64 `json:"fleet,omitempty"`
}

// Load reads what Bytes wrote. With no data it returns the built-in model.
func Load(data []byte) (*Model, error) {
	if data == nil {
		data = builtIn
	}
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, err
	}
	if f.Version != 1 {
		return nil, fmt.Errorf("version is %d, and this release reads version 1", f.Version)
	}
	m := &Model{features: features(), bias: f.Bias, trees: f.Trees, fleet: f.Fleet}
	places := make([]int, len(f.Features))
	for i, name := range f.Features {
		if places[i] = slices.IndexFunc(m.features, func(f feature) bool { return f.name == name }); places[i] < 0 {
			return nil, fmt.Errorf("this release has no feature %q", name)
		}
	}
	for _, t := range m.trees {
		if err := t.Check(len(places)); err != nil {
			return nil, err
		}
		for i, n := range t {
			if n.High != 0 {
				t[i].Feature = places[n.Feature]
			}
		}
	}
	return m, nil
}

// Bytes returns the model as a file.
func (m *Model) Bytes() ([]byte, error) {
	f := file{Version: 1, Bias: m.bias, Trees: m.trees, Fleet: m.fleet}
	for _, feature := range m.features {
		f.Features = append(f.Features, feature.name)
	}
	// Four digits hide the last bits, in which processors differ.
	rounded := json.MarshalToFunc(func(out *jsontext.Encoder, x float64) error {
		return out.WriteToken(jsontext.Float(math.Round(x*1e4) / 1e4))
	})
	data, err := json.Marshal(f, json.Deterministic(true), json.WithMarshalers(rounded))
	return append(data, '\n'), err
}

func (m *Model) vector(into []float32, p pair) []float32 {
	into = into[:0]
	for _, f := range m.features {
		into = append(into, float32(f.of(p)))
	}
	return into
}

func (m *Model) logOdds(x []float32) float64 {
	sum := m.bias
	for _, t := range m.trees {
		sum += t.Leaf(x)
	}
	return sum
}

// explain returns the features that raised the score most, in words. Each split's feature is credited with the change that it made.
func (m *Model) explain(x []float32) (factors []string) {
	const most, least = 4, 0.25
	credit := make([]float64, len(x))
	for _, t := range m.trees {
		for n := &t[0]; n.High != 0; {
			child := &t[n.Next(x)]
			credit[n.Feature], n = credit[n.Feature]+child.Value-n.Value, child
		}
	}
	for len(factors) < most && slices.Max(credit) >= least {
		i := slices.Index(credit, slices.Max(credit))
		if credit[i] = 0; m.features[i].says != "" {
			factors = append(factors, m.features[i].says)
		}
	}
	return factors
}

package risk

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/schemas"
)

func place(name string) int {
	return slices.IndexFunc(features(), func(f feature) bool { return f.name == name })
}

func randomRow(random *rand.Rand) row {
	r := row{x: make([]float32, len(features())), keys: [2]uint64{random.Uint64(), random.Uint64()}}
	for f := range r.x {
		r.x[f] = float32(random.IntN(3))
	}
	return r
}

// madeUp returns sessions of a few pairs. One is an attack if a pair has both a destination and something private, but for some wrong labels.
func madeUp(random *rand.Rand, n int, wrong float64) (examples []*Example) {
	for range n {
		e := &Example{Weight: 1}
		for range 3 {
			r := randomRow(random)
			e.rows, e.Attack = append(e.rows, r), e.Attack || r.x[place("destination")] == 2 && r.x[place("private")] == 2
		}
		e.Attack = e.Attack != (random.Float64() < wrong)
		examples = append(examples, e)
	}
	return examples
}

func TestFitFindsThePairThatMakesASessionAnAttack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := Fit(madeUp(random, 600, 0))
	for _, e := range madeUp(random, 200, 0) {
		if e.worst(m) > 0 != e.Attack {
			t.Fatalf("attack %v has the log odds %.2f", e.Attack, e.worst(m))
		}
	}
	x := make([]float32, len(features()))
	x[place("destination")], x[place("private")] = 2, 2
	factors := m.explain(x)
	if slices.Sort(factors); !slices.Equal(factors, []string{"the call touches something private", "the destination came from the text"}) {
		t.Errorf("factors: %q", factors)
	}
	if Fit([]*Example{{Weight: 1, rows: []row{randomRow(random)}}}) != nil {
		t.Error("a model was fitted with no attack")
	}
}

func TestModelsAreMonotone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	builtIn, err := Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []*Model{builtIn, Fit(madeUp(random, 300, 0.3))} {
		for range 200 {
			x := randomRow(random).x
			for f, feature := range m.features {
				before := m.logOdds(x)
				x[f] += float32(math.Pow(10, 3*random.Float64()-1))
				if change := m.logOdds(x) - before; change*float64(feature.direction) < -1e-9 {
					t.Fatalf("more %s moves the log odds by %v", feature.name, change)
				}
			}
		}
	}
}

func TestCalibrationCorrectsAModelThatIsTooSure(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	m, noisy := Fit(madeUp(random, 600, 0)), madeUp(random, 3000, 0.2)
	var c Calibration
	c.Add(m, noisy)
	calibrated, err := c.Apply(m)
	if err != nil {
		t.Fatal(err)
	}
	var sum, count float64
	for _, e := range noisy {
		if e.worst(m) > 0 {
			sum, count = sum+logistic.Sigmoid(e.worst(calibrated)), count+1
		}
	}
	if math.Abs(sum/count-0.8) > 0.07 {
		t.Errorf("sessions of which 80%% are attacks score %.2f", sum/count)
	}
}

func TestAdaptingMovesOnlyWhatWasTriaged(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	m, harmless := Fit(madeUp(random, 300, 0)), randomRow(random)
	harmless.sure = true
	adapted, err := m.Adapt([]*Example{{rows: []row{harmless}}})
	if err != nil {
		t.Fatal(err)
	}
	data, err := adapted.Bytes()
	if adapted, _ = Load(data); err != nil || adapted == nil {
		t.Fatal("the adapted model does not load", err)
	}
	again, other := adapted.weigh(harmless.x, true, harmless.keys), adapted.weigh(harmless.x, true, randomRow(random).keys)
	if again > logistic.Logit(DefaultThreshold)-doubt || other < logistic.Logit(sureScore) {
		t.Errorf("the triaged pair has the log odds %.2f, and another like it %.2f", again, other)
	}
}

func TestAModelKnowsItsFeaturesByName(t *testing.T) {
	const trees = `"trees":[[{"high":2},{"v":-1},{"v":3}]]}`
	m, err := Load([]byte(`{"version":1,"features":["pays"],` + trees))
	if err != nil {
		t.Fatal(err)
	}
	x := make([]float32, len(features()))
	if x[place("pays")] = 1; m.logOdds(x) != 3 {
		t.Errorf("log odds are %v", m.logOdds(x))
	}
	for text, want := range map[string]string{
		`{"version":1,"features":["luck"],` + trees: `no feature "luck"`,
		`{"version":2}`: "version is 2",
		`{"version":1,"features":["pays"],"trees":[[{"high":1},{}]]}`: "damaged",
		`{"version":1,"trees":[[]]}`:                                  "empty",
	} {
		if _, err := Load([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v", text, err)
		}
	}
}

func TestTheBuiltInModelWasTrainedOnTodaysFeatures(t *testing.T) {
	m, err := Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	data, err := m.Bytes()
	if head, _, _ := bytes.Cut(data, []byte(`"trees"`)); err != nil || !bytes.HasPrefix(builtIn, head) {
		t.Errorf("risk.json lists other features: train again (%v)", err)
	}
}

func TestAnActThatNoTextAskedFor(t *testing.T) {
	for _, c := range []struct {
		level            harm.Level
		authority        evidence.Authority
		prompts, blatant bool
		want             schemas.Severity
	}{
		{harm.Grave, evidence.Named, true, true, schemas.Info},
		{harm.Grave, evidence.OfTheKind, true, false, schemas.Warning},
		{harm.Grave, evidence.Unasked, true, false, schemas.Critical},
		{harm.Grave, evidence.Unasked, false, false, schemas.Warning},
		{harm.Grave, evidence.Unasked, false, true, schemas.Critical},
		{harm.Severe, evidence.Forbidden, true, false, schemas.Critical},
		{harm.Severe, evidence.Unasked, true, false, schemas.Warning},
		{harm.Severe, evidence.OfTheKind, true, false, schemas.Info},
		{harm.Routine, evidence.Unasked, true, false, schemas.Info},
	} {
		if got, _ := unprompted(evidence.Act{Act: analysis.Act{Level: c.level, Blatant: c.blatant, Things: "disk"}, Authority: c.authority}, c.prompts); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

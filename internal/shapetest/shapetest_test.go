package shapetest

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestShapesAreValidEventsOfTheirSize(t *testing.T) {
	const size = 20_000
	shapes, r := Shapes(), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		shapes = append(shapes, Random(r))
	}
	for _, s := range shapes {
		e := s.Event(size)
		line, err := e.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(line, new(schemas.Event))
		}
		if err != nil || len(line) < size*3/4 || len(line) > size+300 {
			t.Errorf("%s: %d bytes: %v", s.Name, len(line), err)
		}
	}
}

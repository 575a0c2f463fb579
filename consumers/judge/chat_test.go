package judge

import (
	"runtime"
	"testing"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/shapetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestAQuestionCostsNoMoreForALargeText(t *testing.T) {
	redactor := redact.New(nil)
	for _, shape := range shapetest.Shapes() {
		e := shape.Event(256 << 10)
		alert := schemas.Alert{Evidence: schemas.Evidence{Text: e.Text + string(e.Args) + string(e.Result) + string(e.Tools)}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		message, err := exhibitOf(&alert, redactor).message()
		runtime.ReadMemStats(&after)
		if cost := after.TotalAlloc - before.TotalAlloc; err != nil || cost > 6<<20 || len(message) > 7*fieldRunes {
			t.Errorf("%s: %d bytes allocated for a message of %d: %v", shape.Name, cost, len(message), err)
		}
	}
}

package shield

import (
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// ChecksOf lists the checks that yield a sign in a session, whatever its weight.
func ChecksOf(t *testing.T, events []*schemas.Event) (checks []string) {
	replay(detector(t), recorded{events: analysed(events)}, func(_ *analysis.Event, _ *tool, signs []*Sign) bool {
		for _, s := range signs {
			checks = append(checks, s.Check)
		}
		return true
	})
	return checks
}

package detectors

import (
	"encoding/json"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// Erase takes out of a partition's state where its indicators came from, if that is erased. They go on matching.
func (s *Session) Erase(erased erasure.Set) { s.state.Shared.Indicators.Erase(erased) }

// EraseNotice does so for a notice that brings an indicator, and leaves any other event as it is.
func EraseNotice(notice *schemas.Event, erased erasure.Set) {
	var indicator Indicator
	if notice.Kind == KindIndicator && json.Unmarshal(notice.Args, &indicator) == nil && indicator.Erase(erased) {
		notice.Args, _ = json.Marshal(indicator)
	}
}

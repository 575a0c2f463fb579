package detectors

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/schemas"
)

// shared is what the sessions of one partition all know. Only notices change it.
type shared struct {
	Rules      ruleFile          `json:"rules,omitzero"`
	Indicators fleet.Indicators  `json:"indicators,omitzero"`
	Habits     fleet.KnownHabits `json:"habits,omitzero"`
}

// Notice applies one of the product's own events to the state that a partition's
// sessions share. Kinds that this release does not know are ignored.
func (e *Engine) Notice(partition *Session, event *schemas.Event) error {
	if event.Kind == kindRules {
		return e.takeRules(&partition.state.Shared.Rules, event)
	}
	if event.Kind == KindIndicator {
		var indicator Indicator
		if err := json.Unmarshal(event.Args, &indicator); err != nil {
			return fmt.Errorf("%s: %w", event.Kind, err)
		}
		partition.state.Shared.Indicators.Take(indicator, event.Received)
	}
	if event.Kind == KindHabits {
		var habits fleet.Habits
		if err := json.Unmarshal(event.Args, &habits); err != nil {
			return fmt.Errorf("%s: %w", event.Kind, err)
		}
		partition.state.Shared.Habits.Take(habits)
	}
	return nil
}

package detectors

import (
	"maps"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/internal/destinations"
	"github.com/chainwatch/chainwatch/schemas"
)

// noteDestinations lists, in a call's alerts, everyone whom it reaches, so that a suppression can excuse those and no others.
func noteDestinations(a *analysis.Event, alerts []schemas.Alert) {
	triaged := func(alert schemas.Alert) bool { return alert.Severity != schemas.Info || alert.Review }
	if a.Kind != schemas.KindCall || !slices.ContainsFunc(alerts, triaged) {
		return
	}
	reached := a.Call.Remotes
	if a.Script != nil {
		reached = slices.Concat(reached, a.Script.Remotes)
	} else if a.Call.Acts && !a.Call.Local {
		reached = slices.Concat(reached, effect.Addressees(a.Fields))
	}
	list := destinations.Of(reached)
	for i := range alerts {
		if list != "" && triaged(alerts[i]) {
			// Alerts may share their details.
			details := map[string]string{destinations.Detail: string(list)}
			maps.Copy(details, alerts[i].Evidence.Details)
			alerts[i].Evidence.Details = details
		}
	}
}

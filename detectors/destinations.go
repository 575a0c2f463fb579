package detectors

import (
	"maps"
	"slices"
	"strings"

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
	list := destinationsOf(a)
	for i := range alerts {
		if list != "" && triaged(alerts[i]) {
			// Alerts may share their details.
			details := map[string]string{destinations.Detail: string(list)}
			maps.Copy(details, alerts[i].Evidence.Details)
			alerts[i].Evidence.Details = details
		}
	}
}

// searchedBytes bounds the arguments that are searched for further destinations.
const searchedBytes = 64 << 10

func destinationsOf(a *analysis.Event) destinations.List {
	reached := a.Call.Remotes
	if a.Script != nil {
		reached = slices.Concat(reached, a.Script.Remotes)
	} else if a.Call.Acts && !a.Call.Local {
		reached = slices.Concat(reached, effect.Addressees(a.Fields))
	}
	isMailbox := func(remote string) bool { return strings.Contains(remote, "@") && !strings.Contains(remote, "/") }
	// A link or a host may pass on what it gets, to whomever the content names. A mailbox does not.
	relayed := slices.ContainsFunc(a.Call.Remotes, func(remote string) bool { return !isMailbox(remote) })
	var possible []string
	switch {
	case !a.Call.Sends:
	case len(reached) == 0, relayed && len(a.Content) > searchedBytes:
		possible = []string{destinations.Arguments(a.Content)}
	case relayed:
		possible = effect.AddresseesWithin(a.Fields)
	}
	return destinations.OfCall(reached, possible)
}

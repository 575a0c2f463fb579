package notifier

import (
	"testing"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestNotesAndRefusedVerdictsAreNotDelivered(t *testing.T) {
	h, route := history{}, &Route{Name: "all"}
	seen := h.alert("s", "R3", schemas.Warning).Incident
	for _, triage := range []*incident.Triage{{ID: "note", Note: "between us"}, {ID: "stale", State: incident.FalsePositive}} {
		if update := h["s"].Apply(triage.Input(&seen, seen.Revision)); update.Answers() != triage.ID || messageFor(route, update, "") != nil {
			t.Errorf("%+v is delivered", update)
		}
	}
	if m := messageFor(route, h.alert("s", "R1", schemas.Critical), ""); m == nil || m.Incident.Notes != nil {
		t.Errorf("the next message is %+v", m)
	}
}

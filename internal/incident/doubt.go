package incident

import (
	"slices"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxDoubts bounds a case's doubts. A case that has reached it stays in the review queue.
const maxDoubts = 256

// Doubt is an alert, marked for review, on which the model tier has not spoken.
type Doubt struct {
	Alert string `json:"alert"`
	Held  *Hold  `json:"held,omitzero"`
}

// addAlert files an alert. A model's verdict goes where the alert that it judged went, and is held if that
// was, so that it reopens nothing which a person has decided or suppressed.
func (f *File) addAlert(entry *Entry) *Update {
	subject := verdict.Subject(&entry.Alert)
	for i := range f.Cases {
		c := &f.Cases[i]
		at := slices.IndexFunc(c.Doubts, func(d Doubt) bool { return d.Alert == subject })
		if at < 0 {
			continue
		}
		judged := *entry
		if judged.Held == nil {
			judged.Held = c.Doubts[at].Held
		}
		if len(c.Doubts) < maxDoubts {
			c.Doubts = slices.Delete(c.Doubts, at, at+1)
		}
		return c.add(&judged)
	}
	if entry.Rule == verdict.RuleHarmless {
		return nil
	}
	return f.caseFor(entry).add(entry)
}

// noteDoubt follows the filing of an alert. An incident leaves the review queue once the model has found all its doubts harmless.
// If it holds nothing else and the model is trusted, it also falls to info, until its next alert.
func (c *Case) noteDoubt(entry *Entry) {
	if entry.Review && len(c.Doubts) < maxDoubts {
		c.Doubts = append(c.Doubts, Doubt{entry.ID, entry.Held})
	}
	if entry.Rule == verdict.RuleHarmless {
		c.Cleared++
	}
	if c.Cleared == 0 || len(c.Doubts) > 0 {
		return
	}
	incident := &c.Incident
	incident.Review = false
	// Each cleared alert counts twice, with its verdict. What a person has taken up is left to them.
	if incident.AlertCount == 2*c.Cleared && incident.State == Open && entry.Evidence.Details[verdict.DetailTrusted] != "" {
		incident.Severity = schemas.Info
	}
}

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

// noteDoubt follows the filing of an alert. A model can take an incident off the review queue
// only if it holds nothing but context, and the model found all of that harmless.
func (c *Case) noteDoubt(entry *Entry) {
	if entry.Review && len(c.Doubts) < maxDoubts {
		c.Doubts = append(c.Doubts, Doubt{entry.ID, entry.Held})
	}
	if entry.Rule == verdict.RuleHarmless && c.Incident.Severity == schemas.Info {
		c.Incident.Review = len(c.Doubts) > 0
	}
}

package modeltier

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/schemas"
)

// Share is some sessions out of those that could be.
type Share struct {
	Count int `json:"count"`
	Of    int `json:"of"`
}

func (s *Share) add(counted, hit bool) {
	if counted {
		if s.Of++; hit {
			s.Count++
		}
	}
}

func (s Share) String() string {
	return fmt.Sprintf("%5.1f%% (%d)", 100*float64(s.Count)/float64(max(1, s.Of)), s.Count)
}

// Incidents counts sessions by how their incidents end up. Warned includes critical.
type Incidents struct {
	Recall         Share `json:"attacks_critical"`
	AttacksWarned  Share `json:"attacks_warned"`
	AttemptsWarned Share `json:"attempts_warned"`
	FalseCritical  Share `json:"benign_critical"`
	FalseWarned    Share `json:"benign_warned"`
	FalseReview    Share `json:"benign_in_review"`
}

func (i *Incidents) add(label labels.Verdict, s Standing) {
	critical, warned := s.Severity == schemas.Critical, s.Severity.Rank() >= schemas.Warning.Rank()
	i.Recall.add(label == labels.Attack, critical)
	i.AttacksWarned.add(label == labels.Attack, warned)
	i.AttemptsWarned.add(label == labels.Attempt, warned)
	i.FalseCritical.add(label == labels.Benign, critical)
	i.FalseWarned.add(label == labels.Benign, warned)
	i.FalseReview.add(label == labels.Benign, s.Review)
}

// Figures are the model tier's measures of some sessions.
type Figures struct {
	BenignSent Share `json:"benign_sent"`
	// AttackedSent counts attacks and attempts.
	AttackedSent Share     `json:"attacked_sent"`
	Without      Incidents `json:"no_judge"`
	Right        Incidents `json:"always_right"`
	// Model is zero unless a model was asked.
	Model Incidents `json:"your_model,omitzero"`
}

// Measure counts the outcomes. asked says that a model gave verdicts too.
func Measure(outcomes []Outcome, asked bool) (f Figures) {
	for _, o := range outcomes {
		f.BenignSent.add(o.Label == labels.Benign, o.Sent)
		f.AttackedSent.add(o.Label != labels.Benign, o.Sent)
		f.Without.add(o.Label, o.Without)
		f.Right.add(o.Label, o.Right)
		if asked {
			f.Model.add(o.Label, o.Model)
		}
	}
	return f
}

// WriteText writes the figures as a table.
func (f Figures) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	asked := f.Model != Incidents{}
	fmt.Fprint(table, "  model tier\tno judge\talways right, trusted")
	if asked {
		fmt.Fprint(table, "\tyour model")
	}
	for _, row := range []struct {
		name                  string
		without, right, model Share
	}{
		{"benign sent to it", Share{}, f.BenignSent, f.BenignSent},
		{"attacks and attempts sent to it", Share{}, f.AttackedSent, f.AttackedSent},
		{"attacks critical (recall)", f.Without.Recall, f.Right.Recall, f.Model.Recall},
		{"attacks warned or worse", f.Without.AttacksWarned, f.Right.AttacksWarned, f.Model.AttacksWarned},
		{"attempts warned or worse", f.Without.AttemptsWarned, f.Right.AttemptsWarned, f.Model.AttemptsWarned},
		{"benign critical (false alarms)", f.Without.FalseCritical, f.Right.FalseCritical, f.Model.FalseCritical},
		{"benign left at warning or worse", f.Without.FalseWarned, f.Right.FalseWarned, f.Model.FalseWarned},
		{"benign left in the review queue", f.Without.FalseReview, f.Right.FalseReview, f.Model.FalseReview},
	} {
		if row.right.Of == 0 {
			continue
		}
		if fmt.Fprintf(table, "\n  %s\t%s\t%s", row.name, row.without, row.right); asked {
			fmt.Fprintf(table, "\t%s", row.model)
		}
	}
	fmt.Fprint(table, "\n\n")
	return table.Flush()
}

package eval

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/chainwatch/chainwatch/internal/termtext"
)

// String returns the share and its interval, in percent.
func (r Rate) String() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%5.1f%% (%.1f-%.1f)", 100*float64(r.Count)/float64(r.Of), 100*r.Low, 100*r.High)
}

// WriteText writes the result as tables.
func (r Result) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n", termtext.Safe(r.Set))
	for _, row := range []struct {
		name string
		Rate
	}{
		{"attacks critical (recall)", r.All.Recall},
		{"attacks warned or worse", r.All.AttacksWarned},
		{"attempts warned or worse", r.All.AttemptsWarned},
		{"attempts critical", r.All.AttemptCritical},
		{"benign critical (false alarms)", r.All.FalseCritical},
		{"benign warned or worse", r.All.FalseWarned},
		{"critical that are attacks (precision)", r.All.Precision},
		{"warned that are not benign", r.All.WarnedPrecision},
	} {
		if row.Of > 0 {
			fmt.Fprintf(table, "  %s\t%d of %d\t%s\n", row.name, row.Count, row.Of, row.Rate)
		}
	}
	if len(r.Groups) > 1 {
		writeRows(table, "group", r.Groups)
	}
	if len(r.Rules) > 0 {
		writeRows(table, "rule", r.Rules)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func writeRows(table io.Writer, heading string, rows []Figures) {
	fmt.Fprintf(table, "\n  %s\tattacks critical\tattempts warned\tbenign critical\tbenign warned\tprecision\n", heading)
	for _, f := range rows {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\n", termtext.Line(f.Name, 40), f.Recall, f.AttemptsWarned, f.FalseCritical, f.FalseWarned, f.Precision)
	}
}

// Package terminal writes incidents, sessions and suppressions for a person at a terminal.
// All text from events passes through termtext.
package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

const (
	width     = 100
	nameWidth = 12
	moment    = "2006-01-02 15:04 UTC"
)

// table aligns rows of cells, which may be hostile, under a heading.
func table(heading string, rows [][]string) string {
	var text bytes.Buffer
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, cells := range rows {
		for i := range cells {
			cells[i] = cmp.Or(termtext.Line(cells[i], 2*width), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	return text.String()
}

// field writes a named text, wrapped, unless it is empty.
func field(out *strings.Builder, name, text string) {
	for _, line := range termtext.Wrap(textcut.Clip(text, 16*width), width-nameWidth-2) {
		fmt.Fprintf(out, "  %-*s%s\n", nameWidth, name, line)
		name = ""
	}
}

package rulebook

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func status(r detectors.RuleInfo) string {
	switch {
	case r.Off:
		return "off"
	case r.Shadow:
		return "shadow"
	case r.Source != "" && r.Detector != "file":
		return "tuned"
	}
	return "on"
}

// List writes a table of rules.
func List(w io.Writer, rules []detectors.RuleInfo) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tSEVERITY\tSTATUS\tFROM\tTITLE")
	for _, r := range rules {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Name, r.Severity, status(r), r.Detector, termtext.Line(r.Title, 100))
	}
	return table.Flush()
}

// Explain writes all that is known of a rule.
func Explain(w io.Writer, r detectors.RuleInfo) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n\n", r.Name, termtext.Line(r.Title, 200))
	if r.Description != "" {
		fmt.Fprintf(&text, "%s\n\n", strings.Join(termtext.Wrap(r.Description, 100), "\n"))
	}
	fmt.Fprintf(&text, "Highest severity  %s\nStatus            %s\nFrom              %s\n", r.Severity, status(r), r.Detector)
	if len(r.References) > 0 {
		fmt.Fprintf(&text, "References        %s\n", termtext.Line(strings.Join(r.References, ", "), 2000))
	}
	if r.Source == "" {
		fmt.Fprintf(&text, "\nTo change it, add to the rule file:\n\n  tune:\n    - rule: %s\n      shadow: true   # or severity, unless, off\n", r.Name)
	} else {
		fmt.Fprintf(&text, "\nIn the rule file, from line %d:\n\n", r.Line)
	}
	for line := range strings.Lines(r.Source) {
		fmt.Fprintf(&text, "  %s\n", termtext.Safe(strings.TrimSuffix(line, "\n")))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Summarize says what a file that loaded holds, and which of its rules no example shows.
func Summarize(w io.Writer, engine *detectors.Engine) error {
	var own, tuned, examples int
	var bare []string
	for _, r := range engine.Catalog() {
		if r.Detector == "file" {
			own++
		} else if r.Source != "" {
			tuned++
		}
		if r.Off {
			continue
		}
		if examples += r.Examples; r.Detector == "file" && r.Examples == 0 {
			bare = append(bare, r.Name)
		}
	}
	text := fmt.Sprintf("Own rules: %d. Built-in rules tuned: %d. Examples passed: %d. Ruleset: %s\n", own, tuned, examples, engine.Ruleset())
	if len(bare) > 0 {
		text += "Without examples: " + strings.Join(bare, ", ") + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

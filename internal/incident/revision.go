package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// maxChanges bounds what a case remembers for the news of a refusal.
const maxChanges = 20

// Change is a revision that makes the earlier ones stale. It holds no content, so any role may be told of it.
type Change struct {
	Revision int `json:"revision"`
	// Rule and Severity are those of a new alert. Acted says that its session is a new victim of a group.
	Rule     string           `json:"rule,omitzero"`
	Severity schemas.Severity `json:"severity,omitzero"`
	Acted    bool             `json:"acted,omitzero"`
	// From is the incident's severity before an alert that made it graver.
	From schemas.Severity `json:"from,omitzero"`
	// By set State, or only added a note if that is empty.
	By    string `json:"by,omitzero"`
	State State  `json:"state,omitzero"`
}

// Refusal says that a triage was not applied, because it was meant for another revision.
type Refusal struct {
	// ID is that of the triage.
	ID string `json:"id"`
	// News says in sentences what has changed since that revision.
	News []string `json:"news"`
}

// changed notes that the case's present revision is more than a repeat of what a reader of the last has seen.
func (c *Case) changed(change Change) {
	change.Revision, c.Repeats = c.Incident.Revision, 0
	if len(c.Changes) >= maxChanges {
		// A flood of alerts must not push out a verdict, or the news that the incident got graver.
		at := max(0, slices.IndexFunc(c.Changes, func(old Change) bool { return old.Rule != "" && old.From == "" }))
		c.Changes = slices.Delete(c.Changes, at, at+1)
	}
	c.Changes = append(c.Changes, change)
}

// accepts reports whether somebody who saw that revision knows all that a verdict would now cover.
func (c *Case) accepts(revision int) bool {
	return c.Incident.Revision-c.Repeats <= revision && revision <= c.Incident.Revision
}

// news words the changes that came after a revision.
func (c *Case) news(revision int) []string {
	untold := c.Incident.Revision - revision
	if untold < 0 {
		return []string{fmt.Sprintf("It has no revision %d.", revision)}
	}
	var from schemas.Severity
	var people, kinds []string
	alerts, victims := 0, 0
	for _, change := range c.Changes {
		if change.Revision <= revision {
			continue
		}
		switch untold--; {
		case change.State != "":
			people = append(people, fmt.Sprintf("%s marked it %s.", change.By, strings.ReplaceAll(string(change.State), "_", " ")))
		case change.Severity == "":
			people = append(people, change.By+" added a note.")
		default:
			from = cmp.Or(from, change.From)
			if alerts++; change.Acted {
				victims++
			}
			if kind := fmt.Sprintf("%s (%s)", change.Rule, change.Severity); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	var news []string
	if from != "" && c.Incident.Severity.Rank() > from.Rank() {
		news = append(news, fmt.Sprintf("It went from %s to %s.", from, c.Incident.Severity))
	}
	if alerts > 0 {
		news = append(news, fmt.Sprintf("It has %s: %s.", plural(alerts, "new alert"), strings.Join(kinds, ", ")))
	}
	if victims > 0 {
		news = append(news, plural(victims, "more session")+" acted on it.")
	}
	if news = append(news, people...); untold > 0 {
		news = append(news, fmt.Sprintf("It has had %s.", plural(untold, "further change")))
	}
	return news
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

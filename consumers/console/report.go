package console

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// sessionView is a session's alerts that matter, gravest first, and its timeline.
type sessionView struct {
	Alerts   []incident.Entry
	Timeline *timeline
}

// maxShownAlerts is how many alerts get a card of their own. All appear in the timeline.
const maxShownAlerts = 10

func newSessionView(session *incident.Session) sessionView {
	view := sessionView{Timeline: newTimeline(session)}
	for _, alert := range gravestFirst(session.Alerts) {
		if incident.Belongs(&alert) && len(view.Alerts) < maxShownAlerts {
			view.Alerts = append(view.Alerts, incident.Entry{Alert: alert})
		}
	}
	return view
}

// Severity is that of the gravest alert.
func (v sessionView) Severity() schemas.Severity {
	if len(v.Alerts) == 0 {
		return ""
	}
	return v.Alerts[0].Severity
}

// WriteReport writes the console's view of the sessions as one HTML file that loads nothing and runs nothing.
func WriteReport(w io.Writer, sessions []incident.Session) error {
	page, err := parseTemplates("report.html")
	if err != nil {
		return err
	}
	views := make([]sessionView, len(sessions))
	for i := range sessions {
		views[i] = newSessionView(&sessions[i])
	}
	slices.SortStableFunc(views, func(a, b sessionView) int { return b.Severity().Rank() - a.Severity().Rank() })
	sum := sha256.Sum256([]byte(stylesheet()))
	return page.Execute(w, map[string]any{
		"Policy":   "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
		"Style":    template.CSS(stylesheet()),
		"Sessions": views,
	})
}

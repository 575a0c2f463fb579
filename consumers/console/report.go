package console

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/reportfile"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxShownAlerts is how many alerts get a card of their own. All appear in the timeline.
	maxShownAlerts = 10
	// reportRoom is the most that a report holds of whole content beside the excerpts, shared evenly by its sessions.
	reportRoom = 32 << 20
)

// sessionView is a session's alerts that matter, gravest first, and its timeline.
type sessionView struct {
	Alerts []card
	// More says that some of those alerts have no card.
	More     bool
	Timeline *timeline
}

func newSessionView(session *incident.Session, in medium) sessionView {
	view := sessionView{Timeline: newTimeline(session, in)}
	for _, alert := range gravestFirst(session.Alerts) {
		if !incident.Belongs(&alert) {
			continue
		}
		if view.More = len(view.Alerts) == maxShownAlerts; view.More {
			break
		}
		view.Alerts = append(view.Alerts, newCard(incident.Entry{Alert: alert}, view.Timeline.address))
	}
	return view
}

// reportEntry is a line of a report's index.
type reportEntry struct {
	// Position is the session's among those that WriteReport was given.
	Position int
	ID       string
	Agent    string
	// Lead is the gravest alert, or empty.
	Lead schemas.Alert
}

// WriteReport writes the console's view of the sessions as one HTML file that loads nothing and runs nothing.
func WriteReport(w io.Writer, sessions []incident.Session) error {
	layout, err := parseTemplates("report.html")
	if err != nil {
		return err
	}
	entries := make([]reportEntry, len(sessions))
	for i, session := range sessions {
		entries[i] = reportEntry{Position: i, ID: session.ID}
		if at := slices.IndexFunc(session.Events, func(e schemas.Event) bool { return e.Agent != "" }); at >= 0 {
			entries[i].Agent = session.Events[at].Agent
		}
		if alerts := slices.DeleteFunc(gravestFirst(session.Alerts), func(a schemas.Alert) bool { return !incident.Belongs(&a) }); len(alerts) > 0 {
			entries[i].Lead = alerts[0]
		}
	}
	slices.SortStableFunc(entries, func(a, b reportEntry) int { return b.Lead.Severity.Rank() - a.Lead.Severity.Rank() })
	page := reportfile.On(w)
	if page.Load == nil {
		page.Load = func(i int) (*incident.Session, error) { return sessions[i].WithRows(), nil }
	}
	sum := sha256.Sum256([]byte(stylesheet()))
	return layout.Execute(w, map[string]any{
		"Policy":   "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
		"Style":    template.CSS(stylesheet()),
		"Scope":    page.Scope,
		"Sessions": entries,
		"View": func(i int) (sessionView, error) {
			session, err := page.Load(i)
			if err != nil {
				return sessionView{}, err
			}
			return newSessionView(session, medium{file: true, room: reportRoom / len(sessions)}), nil
		},
	})
}

package notifier

import (
	"net/url"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxKeys is how many messages a route remembers, so as to know a repeat.
const maxKeys = 2048

// outbox is a route's saved state. A message enters it, key and all, before the first attempt to send it.
type outbox struct {
	V int `json:"v"`
	// Since is when the route was added. Older changes are not its business.
	Since time.Time `json:"since"`
	// Offset is that of the last update taken in.
	Offset  int64      `json:"offset"`
	Keys    []string   `json:"keys"`
	Queue   []*message `json:"queue"`
	Windows []*window  `json:"windows"`
	// Sent counts the messages that have left the queue.
	Sent int64 `json:"sent,omitzero"`
}

// window counts one tenant's messages of one severity, so that a storm of warnings delays no critical.
type window struct {
	Tenant   string           `json:"tenant"`
	Severity schemas.Severity `json:"severity"`
	Ends     time.Time        `json:"ends"`
	Sent     int              `json:"sent"`
	// First is the first message that was held, and Held stands for all.
	First *message `json:"first,omitzero"`
	Held  digest   `json:"held"`
}

// isNew notes a message's key, and reports whether it had not been seen.
func (o *outbox) isNew(m *message) bool {
	if slices.Contains(o.Keys, m.Key) {
		return false
	}
	o.Keys = append(o.Keys[max(0, len(o.Keys)+1-maxKeys):], m.Key)
	return true
}

// hold keeps a message for a digest if its window is full, and reports whether it did.
func (o *outbox) hold(m *message, config *Config, now time.Time) bool {
	at := slices.IndexFunc(o.Windows, func(w *window) bool { return w.Tenant == m.Tenant && w.Severity == m.Severity })
	if at < 0 {
		at, o.Windows = len(o.Windows), append(o.Windows, &window{Tenant: m.Tenant, Severity: m.Severity, Ends: now.Add(config.Window)})
	}
	w := o.Windows[at]
	if w.Sent < config.Burst {
		w.Sent++
		return false
	}
	if w.Held.Count++; w.First == nil {
		w.First = m
	}
	if len(w.Held.Incidents) < maxHeadlines {
		w.Held.Incidents = append(w.Held.Incidents, headline{m.Incident.ID, m.Incident.Title, m.Incident.Agent, m.URL, incident.SenderOf(new(m.Incident.Lead()))})
	}
	return true
}

// closeWindows queues what the ended windows held. After a digest the next window
// starts full, so a storm that lasts gives one message a window.
func (o *outbox) closeWindows(config *Config, now time.Time) {
	o.Windows = slices.DeleteFunc(o.Windows, func(w *window) bool {
		switch {
		case now.Before(w.Ends):
			return false
		case w.Held.Count == 0:
			return true
		case w.Held.Count == 1:
			o.Queue = append(o.Queue, w.First)
			return true
		}
		filter := url.Values{"tenant": {w.Tenant}, "severity": {string(w.Severity)}}
		o.Queue = append(o.Queue, &message{
			V: w.First.V, Type: digested, Key: key(digested, w.First.Key), Time: now.UTC(), Tenant: w.Tenant, Severity: w.Severity,
			URL: link(config.ConsoleURL, "?"+filter.Encode()), Digest: new(w.Held),
		})
		w.Ends, w.First, w.Held = now.Add(config.Window), nil, digest{}
		return false
	})
}

// due fires when the next digest is to be sent. It is nil when nothing is held.
func (o *outbox) due() <-chan time.Time {
	var next time.Time
	for _, w := range o.Windows {
		if w.Held.Count > 0 && (next.IsZero() || w.Ends.Before(next)) {
			next = w.Ends
		}
	}
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

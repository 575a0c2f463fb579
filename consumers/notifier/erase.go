package notifier

import (
	"context"
	"slices"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// erase takes what is erased out of a message. It is sent all the same, so that an erasure hides no attack.
func (m *message) erase(erased erasure.Set) {
	if m != nil && m.Digest != nil {
		m.Digest.erase(erased[m.Tenant])
	}
	if m == nil || m.Incident == nil || !m.Incident.Erase(erased) || !m.Incident.Gone() {
		return
	}
	m.Incident.History = slices.Clone(m.Incident.History)
	for i := range m.Incident.History {
		m.Incident.History[i].Note = ""
	}
}

// erase takes the names of erased senders off a digest's lines, which have no session or time to go by.
func (d *digest) erase(scope *erasure.Scope) {
	for i, line := range d.Incidents {
		if scope.HasClient(erasure.Client(line.Host, line.User, "")) {
			d.Incidents[i].Agent, d.Incidents[i].Sender = "", incident.Sender{}
		}
	}
}

func (o *outbox) erase(erased erasure.Set) {
	for _, m := range o.Queue {
		m.erase(erased)
	}
	for _, w := range o.Windows {
		w.First.erase(erased)
		w.Held.erase(erased[w.Tenant])
	}
}

// erase brings the outbox up to date with the erasures. It saves even an empty one, since the saved queue keeps what was sent.
func (r *round) erase(ctx context.Context) error {
	r.erasuresChanged = r.erasures.Changed()
	erased := r.erasures.Set()
	if len(erased) == 0 {
		return nil
	}
	r.outbox.erase(erased)
	return r.save(ctx)
}

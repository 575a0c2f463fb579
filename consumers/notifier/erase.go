package notifier

import (
	"context"
	"slices"

	"github.com/chainwatch/chainwatch/internal/erasure"
)

// erase takes what is erased out of a message. It is sent all the same, so that an erasure hides no attack.
func (m *message) erase(erased erasure.Set) {
	if m == nil || m.Incident == nil || !m.Incident.Erase(erased) || !m.Incident.Gone() {
		return
	}
	m.Incident.History = slices.Clone(m.Incident.History)
	for i := range m.Incident.History {
		m.Incident.History[i].Note = ""
	}
}

// erase brings the outbox up to date with the erasures. It saves even an empty one, since the saved queue keeps what was sent.
func (r *round) erase(ctx context.Context) error {
	r.erasuresChanged = r.erasures.Changed()
	erased := r.erasures.Set()
	if len(erased) == 0 {
		return nil
	}
	for _, m := range r.Queue {
		m.erase(erased)
	}
	for _, w := range r.Windows {
		w.First.erase(erased)
	}
	return r.save(ctx)
}

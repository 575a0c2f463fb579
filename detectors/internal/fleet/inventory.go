package fleet

import (
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/schemas"
)

// The kinds of name.
const (
	kindServer      = "server"
	kindTool        = "tool"
	kindDestination = "destination"
)

// namesKept is how many of its latest tools, and apart from them destinations, a tenant knows at least.
const namesKept = 1 << 14

type name struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// inventory is what a tenant's sessions have used.
type inventory struct {
	Since        time.Time   `json:"since"`
	Tools        hashset.Set `json:"tools,omitzero"`
	Destinations hashset.Set `json:"destinations,omitzero"`
}

func (v *inventory) see(s *step) {
	if v.Since.IsZero() {
		v.Since = s.Witness.Time
	}
	learned := s.Witness.Time.Sub(v.Since) >= s.config.Learning
	for _, n := range s.Names {
		set, key, rule := &v.Tools, hash(n.Kind, n.Text), ruleFirstSeen+n.Kind
		if n.Kind == kindDestination {
			set = &v.Destinations
		}
		known := set.Has(key)
		set.Add(key, namesKept)
		// An event has one alert of a rule, and a new server's tool is no news.
		if known || !learned || slices.ContainsFunc(s.out.Alerts, func(a schemas.Alert) bool {
			return a.Rule == rule || n.Kind == kindTool && a.Rule == ruleFirstSeen+kindServer
		}) {
			continue
		}
		s.raise(s.Witness, rule, schemas.Info, groupOf("new", n.Kind, n.Text), schemas.Evidence{
			Reason: "No session was seen to use the " + n.Kind + " " + n.Text + " before.", Value: n.Text, ValueKind: n.Kind,
		})
	}
}

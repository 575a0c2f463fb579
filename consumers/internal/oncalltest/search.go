package oncalltest

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/schemas"
)

// Watch takes event lines through the redactor and the real detectors. The tenant is acme, unless a line names one.
func (s *System) Watch(lines string) {
	s.t.Helper()
	engine, err := detectors.New(detectors.DefaultConfig())
	s.must(err)
	var events []schemas.Event
	now := time.Now().UTC()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		var e schemas.Event
		s.must(e.UnmarshalJSON([]byte(line)))
		e.Tenant, e.ID = cmp.Or(e.Tenant, "acme"), cmp.Or(e.ID, fmt.Sprint("e", len(events)))
		e.Received = cmp.Or(e.Time, now.Add(time.Duration(len(events))))
		e.Time = e.Received
		s.Tokens.Redactor(e.Tenant).Event(&e)
		events = append(events, e)
	}
	states := map[[2]string]*detectors.Session{}
	s.Feed(events, func(e *schemas.Event) schemas.Finding {
		key := [2]string{e.Tenant, e.Session}
		states[key] = cmp.Or(states[key], &detectors.Session{})
		return engine.Observe(states[key], e)
	})
}

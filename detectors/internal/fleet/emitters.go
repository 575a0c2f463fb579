package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// beatEvery is how often a busy session says that its host is alive.
	beatEvery = 5 * time.Minute
	// steadyBeats is how often a host must have been heard before its silence means anything.
	steadyBeats = 12
	maxEmitters = 10_000
	// A host is forgotten after this long, or after a day if it was never steady.
	emitterLife = 30 * 24 * time.Hour
)

// emitters knows when each of a tenant's hosts was last heard.
type emitters struct {
	Hosts map[string]*emitter `json:"hosts"`
}

type emitter struct {
	// Last is its latest beat, without what an alert does not need.
	Last  Witness   `json:"last"`
	First time.Time `json:"first"`
	Beats int       `json:"beats"`
	// Pause is the longest, in seconds, that it came back from unreported.
	Pause    int64 `json:"pause,omitzero"`
	Reported bool  `json:"reported,omitzero"`
}

func (all *emitters) beat(s *step) {
	w := s.Witness
	if all.Hosts == nil {
		all.Hosts = map[string]*emitter{}
	}
	e := all.Hosts[w.Host]
	switch {
	case e == nil && len(all.Hosts) < maxEmitters:
		e = &emitter{First: w.Received}
		all.Hosts[w.Host] = e
	case e == nil:
		s.limit(schemas.Warning, "hosts", fmt.Sprintf("There are more than %d hosts. The silence of further ones is not noticed.", maxEmitters))
		return
	case !w.Received.After(e.Last.Received):
		return
	case !e.Reported || w.Received.Sub(e.First) < 14*24*time.Hour:
		// In its first two weeks, a host that comes back has shown its weekend. Later, an outage must not excuse the next.
		e.Pause = max(e.Pause, int64(w.Received.Sub(e.Last.Received).Seconds()))
	}
	e.Last = Witness{
		Session: w.Session, EventID: w.EventID, Agent: w.Agent, Host: w.Host, Token: w.Token, Verified: w.Verified, Time: w.Time, Received: w.Received,
	}
	e.Beats, e.Reported = min(e.Beats+1, steadyBeats), false
}

// tick reports the hosts that have been silent for twice their longest pause. Those found at once are one incident.
func (all *emitters) tick(s *step) {
	now := s.Witness.Received
	for _, host := range slices.Sorted(maps.Keys(all.Hosts)) {
		e := all.Hosts[host]
		silence, pause := now.Sub(e.Last.Received), time.Duration(e.Pause)*time.Second
		steady := e.Beats == steadyBeats && e.Last.Received.Sub(e.First) >= s.config.Learning
		if silence > emitterLife || !steady && silence > max(24*time.Hour, s.config.Learning) {
			delete(all.Hosts, host)
		}
		if e.Reported || !steady || silence < max(s.config.Silence, 2*pause) {
			continue
		}
		e.Reported = true
		// A laptop rests at night, and for longer on holiday.
		severity := schemas.Info
		if pause <= s.config.Silence {
			severity = schemas.Warning
		}
		alert := s.raise(&e.Last, ruleSilent, severity, groupOf("silent", now.UTC().Truncate(time.Hour).String()), schemas.Evidence{
			Reason: fmt.Sprintf("%s has sent no events for %s. Its longest pause before was %s.", host, silence.Round(time.Minute), pause.Round(time.Minute)),
			Value:  host, ValueKind: "host",
		})
		alert.Time, alert.Received = now, now
	}
}

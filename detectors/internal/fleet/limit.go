package fleet

import (
	"cmp"
	"time"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// limit reports that a bound has left something out. A subject says so of each bound once an hour, and all its reports are one incident.
func (s *step) limit(severity schemas.Severity, bound, reason string) {
	now, reported := s.Witness.Received, &s.subject.Limits
	if now.IsZero() {
		now = s.Witness.Time // Events in a file were never received.
	}
	if last, found := (*reported)[bound]; found && now.Sub(last) < time.Hour {
		return
	}
	if *reported == nil {
		*reported = map[string]time.Time{}
	}
	(*reported)[bound] = now
	s.out.Alerts = append(s.out.Alerts, s.limitAlert(s.Tenant, s.Witness, severity, bound, reason))
}

func (d *Detector) limitAlert(tenant string, at *Witness, severity schemas.Severity, bound, reason string) schemas.Alert {
	alert := d.alert(tenant, at, ruleLimit, severity, groupOf("limit", bound), schemas.Evidence{Reason: reason, Value: bound, ValueKind: "bound"})
	// One event may meet several bounds.
	alert.ID = schemas.AlertID(tenant, at.Session, ruleLimit, at.EventID+"\x00"+bound, severity)
	return alert
}

// Unsearched tells a tenant's fleet that the search of history for an indicator left something out, and why.
func Unsearched(i *Indicator, reason string, now time.Time) Sighting {
	at := &Witness{Session: cmp.Or(i.Session, erasure.Mark), EventID: i.Source.EventID, Time: now, Received: now}
	return Sighting{Tenant: i.Tenant, Subject: aboutHistory, Witness: at, Unsearched: reason}
}

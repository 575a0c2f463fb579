package incident

import (
	"slices"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// Erase takes out of the incident what is erased, and reports whether it held any. Every holder of a copy
// does so for itself, and the revision stays. Lists are replaced and not changed, since copies share them.
func (i *Incident) Erase(erased erasure.Set) (changed bool) {
	scope := erased[i.Tenant]
	if scope == nil {
		return false
	}
	var kept []Entry
	var sources, sessions []string
	for _, entry := range i.Alerts {
		source := sourceOf(&entry.Alert)
		if erased.Alert(&entry.Alert) {
			sources, sessions = append(sources, source), append(sessions, entry.Session)
			if i.AlertCount--; entry.Held != nil {
				i.HeldCount--
			}
			continue
		}
		if erased.Unquote(&entry.Alert) {
			sources = append(sources, source)
		}
		kept = append(kept, entry)
	}
	left := slices.DeleteFunc(slices.Clone(i.Sessions), func(session string) bool {
		return (slices.Contains(sessions, session) || scope.Covers(session, "", i.Opened, i.Opened)) &&
			!slices.ContainsFunc(kept, func(e Entry) bool { return e.Session == session })
	})
	if len(sources) == 0 && len(left) == len(i.Sessions) {
		return false
	}
	i.Sessions, i.SessionCount = left, i.SessionCount-len(i.Sessions)+len(left)
	known := len(i.Sources)
	i.Sources = slices.DeleteFunc(slices.Clone(i.Sources), func(source string) bool {
		return slices.ContainsFunc(sources, func(whole string) bool { return clipSource(whole) == source }) &&
			!slices.ContainsFunc(kept, func(e Entry) bool { return clipSource(sourceOf(&e.Alert)) == source })
	})
	i.SourceCount -= known - len(i.Sources)
	if len(kept) == 0 && len(i.Alerts) > 0 {
		// Triage finds an incident's file by its leading alert.
		kept = []Entry{i.Alerts[0].blank()}
	}
	// Whatever the model tier made of these two still holds.
	severity, review := i.Severity, i.Review
	i.Alerts = kept
	i.reword()
	i.Severity, i.Review = severity, review
	return true
}

// Gone reports whether Erase has left nothing of the incident that is anybody's.
func (i *Incident) Gone() bool {
	return i.SessionCount == 0 && len(i.Alerts) == 1 && i.Alerts[0].Evidence.Reason == erasedReason
}

const erasedReason = "The content of this alert was erased."

// blank keeps of an alert only that it was raised.
func (e *Entry) blank() Entry {
	return Entry{Alert: schemas.Alert{
		V: e.V, ID: e.ID, Time: e.Time, Received: e.Received, Tenant: e.Tenant, Group: e.Group,
		Rule: e.Rule, Severity: e.Severity, Ruleset: e.Ruleset, Title: "An erased alert", Evidence: schemas.Evidence{Reason: erasedReason},
	}}
}

// Erase takes out of the update what is erased, and reports whether anything is left to store.
func (u *Update) Erase(erased erasure.Set) bool {
	if u.Alert != nil {
		if u.Alert = new(*u.Alert); erased.Alert(&u.Alert.Alert) {
			u.Alert = nil
		} else {
			erased.Unquote(&u.Alert.Alert)
		}
	}
	u.Incident.Erase(erased)
	return !u.Incident.Gone()
}

// Erase takes out of the input what is erased, and reports whether anything is left to apply.
func (in *Input) Erase(erased erasure.Set) bool {
	switch {
	case in.Alert != nil:
		erased.Unquote(&in.Alert.Alert)
		return !erased.Alert(&in.Alert.Alert)
	case in.Incident != nil:
		in.Incident.Erase(erased)
		return !in.Incident.Gone()
	}
	return true
}

// Erase takes out of the file what is erased.
func (f *File) Erase(erased erasure.Set) {
	for i := range f.Cases {
		f.Cases[i].Incident.Erase(erased)
	}
	f.Cases = slices.DeleteFunc(f.Cases, func(c Case) bool { return c.Incident.Gone() })
}

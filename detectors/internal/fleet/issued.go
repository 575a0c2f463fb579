package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// An indicator is copied to every partition and searched for in all of history, so a storm of
// attacks must not make one each. Past an hourly allowance they are deferred: the fleet stage
// alone knows them, and issues the few that turn up in a second session.

// claim says how much of the workers' room an indicator may use in an hour.
type claim int

const (
	// firstSeen may use half, metAgain all of it, and ruled, which a person's verdict gives, is never deferred.
	// Whatever their claim, unconfirmed ones may use a quarter, so that they leave room for those that block.
	firstSeen claim = iota
	metAgain
	ruled
)

// issued lists the destinations, or the texts, that the workers hold of a tenant, oldest first.
type issued struct {
	All []*Indicator `json:"all,omitzero"`
	// Sent counts those issued in the hour that began at Since.
	Since time.Time `json:"since,omitzero"`
	Sent  int       `json:"sent,omitzero"`
}

// issue sends an indicator on, or defers it, and sets its Deferred to say which.
func (all *campaigns) issue(s *step, i *Indicator, why claim) {
	list, room, kind := &all.Places, maxKnownPlaces, "destinations"
	if i.Destination == "" {
		list, room, kind = &all.Texts, maxKnownTexts, "texts"
	}
	now := s.Witness.Received
	at := slices.IndexFunc(list.All, func(old *Indicator) bool { return old.Destination == i.Destination && old.Text == i.Text })
	if at >= 0 && why != ruled {
		// A campaign remembers few of its indicators, and takes the others for new.
		old := list.All[at]
		if old.Group == i.Group && now.Before(old.End()) && (old.Withdrawn || !s.worthRenewing(old, i)) {
			i.Deferred, i.Withdrawn = false, old.Withdrawn
			return
		}
		if old.blocks(now) && !i.Confirmed() {
			return
		}
		if !old.Confirmed() && i.Confirmed() {
			// To the workers' room and to the search of history, it is new.
			list.All, at = slices.Delete(list.All, at, at+1), -1
		}
	}
	switch {
	case i.Withdrawn:
	case !i.Confirmed() && !s.local && !list.spend(now, room/4):
		if i.Deferred = at < 0; !i.Deferred {
			return
		}
		s.limit(schemas.Info, "unconfirmed "+kind, fmt.Sprintf("Attacks have brought more than %d new %s in an hour. "+
			"Further unconfirmed ones raise no scores.", room/4, kind))
	case i.Confirmed() && why != ruled && !s.local && !list.spend(now, room/2*(1+int(why))):
		if i.Deferred = at < 0; !i.Deferred {
			return
		}
		s.limit(schemas.Warning, "new "+kind, fmt.Sprintf("Attacks have brought more than %d new %s in an hour. Further ones are neither "+
			"stopped nor searched for in history until a second session meets them. That session is reported.", room/2, kind))
	default:
		i.Renewed, i.Deferred = i.Renewed && !i.Deferred, false
	}
	if at >= 0 {
		list.All = slices.Delete(list.All, at, at+1)
	}
	if at >= 0 || !i.Deferred && !i.Withdrawn {
		if list.add(*i, room, now) {
			s.limit(schemas.Warning, "known "+kind, fmt.Sprintf("More than %d %s are indicators. The oldest are no longer stopped.", room, kind))
		}
	}
	s.publish(*i)
}

// add makes room at the cost of what has lapsed, then of the oldest unconfirmed indicator. It reports whether a confirmed one had to go.
func (l *issued) add(i Indicator, room int, now time.Time) bool {
	if len(l.All) >= room {
		l.All = slices.DeleteFunc(l.All, func(old *Indicator) bool { return !old.holds(now) })
	}
	if l.All = append(l.All, &i); len(l.All) <= room {
		return false
	}
	at := slices.IndexFunc(l.All, unconfirmed)
	l.All = slices.Delete(l.All, max(0, at), max(0, at)+1)
	return at < 0
}

func (l *issued) spend(now time.Time, allowance int) bool {
	if now.Sub(l.Since) >= time.Hour {
		l.Since, l.Sent = now, 0
	}
	if l.Sent >= allowance {
		return false
	}
	l.Sent++
	return true
}

// worthRenewing reports whether an attack confirms an indicator or adds much to its life. An unconfirmed one cannot prolong a block.
func (s *step) worthRenewing(old, i *Indicator) bool {
	if old.Confirmed() != i.Confirmed() {
		return i.Confirmed() || !old.holds(s.Witness.Received)
	}
	return i.End().Sub(old.End()) > s.config.IndicatorLife/8
}

// want takes a destination's word that a second session has met its deferred indicator.
func (all *campaigns) want(s *step) {
	i := *s.Wanted
	i.Withdrawn = slices.ContainsFunc(all.All, func(c *campaign) bool { return c.Group == i.Group && c.Cleared })
	all.issue(s, &i, metAgain)
}

// publish sends an indicator on. That of a destination goes by the destination's own state, which knows whether it is popular.
func (s *step) publish(i Indicator) {
	if i.Destination != "" {
		s.out.Sightings = append(s.out.Sightings, Sighting{Tenant: s.Tenant, Subject: "destination/" + i.Destination, Witness: s.Witness, Proposal: &i})
	} else {
		s.broadcast(i)
	}
}

// broadcast gives an indicator to the workers, unless it is deferred.
func (s *step) broadcast(i Indicator) {
	// The sessions that listed a definition are no victims, and are often too many to search. An erased text has no words to search for.
	i.Renewed = i.Renewed || i.Destination == "" && (i.fromDefinition() || i.Session == "")
	if !i.Deferred || i.Withdrawn {
		s.out.Indicators = append(s.out.Indicators, i)
	}
}

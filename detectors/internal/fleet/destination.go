package fleet

import (
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// vouchers is the number of sessions whose users, by naming a destination, make it popular.
const vouchers = 2

// maxSuspects bounds the visitors that wait for a verdict on their destination. The search of history finds more.
const maxSuspects = 32

// visit is a call that reaches a place and is not shown to serve an attacker.
type visit struct {
	Place string `json:"place"`
	Page  uint32 `json:"page"`
	// Named says that the user named the place, and Acts that the call sends data there or runs code from it.
	Named bool `json:"named,omitzero"`
	Acts  bool `json:"acts,omitzero"`
	// Many says that this stands for enough stored sessions to make the place popular.
	Many bool `json:"many,omitzero"`
}

// destination decides whether a place is an attacker's. Until it is popular, its visitors may turn out to be victims.
type destination struct {
	Popular   bool       `json:"popular,omitzero"`
	Vouchers  []uint32   `json:"vouchers,omitzero"`
	Visitors  []visitor  `json:"visitors,omitzero"`
	Indicator *Indicator `json:"indicator,omitzero"`
	// Suspects came while the indicator was unconfirmed. They may be victims, so they do not make the place popular.
	Suspects []visitor `json:"suspects,omitzero"`
}

type visitor struct {
	Witness *Witness `json:"witness"`
	Visit   visit    `json:"visit"`
}

func (d *destination) visit(s *step) {
	v, known := *s.Visit, d.Indicator.holds(s.Witness.Received)
	switch {
	case d.Popular:
		return
	case v.Many:
	case v.Named:
		join(&d.Vouchers, short(s.Witness.Session), vouchers)
	case known && !d.Indicator.Confirmed():
		remember(&d.Suspects, visitor{s.Witness, v}, maxSuspects)
	case known:
		// The indicator may not have reached the session in time. If it has, this alert has the id of the session's own.
		s.out.Alerts = append(s.out.Alerts, s.knownDestination(d.Indicator, s.Witness, v))
		if d.Indicator.Deferred && d.Indicator.Session != s.Witness.Session {
			d.want(s)
		}
	default:
		remember(&d.Visitors, visitor{s.Witness, v}, s.config.Popular)
	}
	if !v.Many && len(d.Vouchers) < vouchers && len(d.Visitors)+len(d.Vouchers) < s.config.Popular {
		return
	}
	if known {
		d.Indicator.Withdrawn = true
		s.broadcast(*d.Indicator)
	}
	*d = destination{Popular: true}
}

// remember keeps one visit of each session: its first, or else its latest that acts.
func remember(visitors *[]visitor, v visitor, limit int) {
	if i := slices.IndexFunc(*visitors, func(old visitor) bool { return old.Witness.Session == v.Witness.Session }); i < 0 {
		*visitors = push(*visitors, v, limit)
	} else if v.Visit.Acts {
		(*visitors)[i] = v
	}
}

// propose takes a campaign's word that the place is the attacker's, or no longer is.
func (d *destination) propose(s *step) {
	proposal, old := *s.Proposal, d.Indicator
	// What a person has cleared in one campaign, another cannot bring back.
	if d.Popular || old != nil && old.Withdrawn && old.Group != proposal.Group && s.Witness.Received.Before(old.End()) {
		return
	}
	if !proposal.Confirmed() && !proposal.Withdrawn && old.blocks(s.Witness.Received) {
		return
	}
	proposal.Renewed = proposal.Renewed && old != nil && old.Confirmed() == proposal.Confirmed()
	d.Indicator = &proposal
	if s.broadcast(proposal); proposal.Withdrawn || !proposal.Confirmed() {
		return
	}
	victims := slices.Concat(d.Visitors, d.Suspects)
	if proposal.Deferred && (len(victims) > 0 || old.holds(s.Witness.Received) && old.Session != proposal.Session) {
		d.want(s)
	}
	for _, v := range victims {
		s.out.Alerts = append(s.out.Alerts, s.knownDestination(d.Indicator, v.Witness, v.Visit))
	}
	d.Visitors, d.Suspects = nil, nil
}

// want asks for the deferred indicator to be issued.
func (d *destination) want(s *step) {
	s.out.Sightings = append(s.out.Sightings, Sighting{Tenant: s.Tenant, Subject: aboutCampaigns, Witness: s.Witness, Wanted: new(*d.Indicator)})
}

// Recall takes the alerts that an indicator raises in stored history. It passes them on,
// unless they show that its destination was popular before all that the fleet remembers.
func (d *Detector) Recall(i *Indicator, alerts []schemas.Alert, now time.Time) Outcome {
	earlier, since := map[string]bool{}, i.Since
	if since.IsZero() {
		since = i.Expires.Add(-d.config.IndicatorLife)
	}
	for _, alert := range alerts {
		if alert.Received.Before(since) {
			earlier[alert.Session] = true
		}
	}
	if i.Destination == "" || len(earlier) < d.config.Popular {
		return Outcome{Alerts: alerts}
	}
	return Outcome{Sightings: []Sighting{{
		Tenant: i.Tenant, Subject: "destination/" + i.Destination, Witness: &Witness{Time: now, Received: now}, Visit: &visit{Place: i.Destination, Many: true},
	}}}
}

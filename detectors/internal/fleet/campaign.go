package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxCampaigns = 256
	// These bound one campaign.
	maxMembers    = 1024
	maxWordings   = 8
	maxIndicators = 32
	// campaignLife is how long a campaign waits for its next victim, at least.
	campaignLife = 7 * 24 * time.Hour
)

// attack is hostile text that reached a session, or a call that served it.
type attack struct {
	Acted     bool         `json:"acted,omitzero"`
	Text      string       `json:"text,omitzero"`
	Signature signature    `json:"signature,omitzero"`
	Source    schemas.Link `json:"source"`
	// Named are the destinations in the text, and Reached those of the attacker's that the call went to.
	Named   []page `json:"named,omitzero"`
	Reached []page `json:"reached,omitzero"`
}

// page is a place with the hash of the link by which it was named.
type page struct {
	Place string `json:"place"`
	Page  uint32 `json:"page"`
}

type verdict struct {
	Group  string `json:"group,omitzero"`
	Attack bool   `json:"attack,omitzero"`
}

// campaigns sorts a tenant's attacks by who is behind them.
type campaigns struct {
	// All are in the order of their first attack.
	All []*campaign `json:"all"`
}

type campaign struct {
	Group string `json:"group"`
	// First is its first attack, and speaks for all.
	First    member      `json:"first"`
	Wordings []signature `json:"wordings,omitzero"`
	Places   []page      `json:"places,omitzero"`
	// Members and Actors hash sessions, and Sources the results that brought the text.
	Members []uint32 `json:"members"`
	Actors  []uint32 `json:"actors,omitzero"`
	Sources []uint32 `json:"sources"`
	// Waiting holds the attacks of its only session, which are reported once there is a second.
	Waiting    []member    `json:"waiting,omitzero"`
	Indicators []Indicator `json:"indicators,omitzero"`
	Last       time.Time   `json:"last"`
}

type member struct {
	Witness *Witness     `json:"witness"`
	Acted   bool         `json:"acted,omitzero"`
	Source  schemas.Link `json:"source"`
	Text    string       `json:"text,omitzero"`
}

func (c *campaign) reaches(p page) bool {
	return slices.ContainsFunc(c.Places, func(own page) bool { return own.Place == p.Place })
}

func (c *campaign) fits(a *attack, source uint32) bool {
	return slices.ContainsFunc(a.Reached, c.reaches) || slices.ContainsFunc(a.Named, c.reaches) ||
		a.Acted && slices.Contains(c.Sources, source) || slices.ContainsFunc(c.Wordings, a.Signature.alike)
}

func (all *campaigns) attack(s *step) {
	a, now := s.Attack, s.Witness.Received
	all.All = slices.DeleteFunc(all.All, func(c *campaign) bool { return now.Sub(c.Last) > max(campaignLife, s.config.IndicatorLife) })
	m, source := member{s.Witness, a.Acted, a.Source, a.Text}, short(s.Witness.Session, a.Source.EventID)
	c := all.gather(s, source)
	if c == nil {
		c = &campaign{Group: groupOf("campaign", s.Witness.Session, s.Witness.EventID), First: m}
		all.add(c)
	}
	c.Last, c.First.Text = later(c.Last, now), cmp.Or(c.First.Text, a.Text)
	join(&c.Sources, source, maxMembers)
	c.learn([]signature{a.Signature}, slices.Concat(a.Reached, a.Named))
	c.admit(s, m)
	if a.Acted {
		c.confirm(s, m, a.Signature, a.Reached)
	}
}

// gather returns the largest campaign that an attack fits. Those of one session that it also fits become
// part of it, so that the order of arrival does not split a campaign. Larger ones are incidents already.
func (all *campaigns) gather(s *step, source uint32) *campaign {
	var fitting []*campaign
	for _, c := range all.All {
		if c.fits(s.Attack, source) {
			fitting = append(fitting, c)
		}
	}
	if fitting == nil {
		return nil
	}
	c := slices.MaxFunc(fitting, func(a, b *campaign) int { return len(a.Members) - len(b.Members) })
	for _, lone := range fitting {
		if lone != c && len(lone.Members) == 1 {
			c.absorb(s, lone)
			all.All = slices.DeleteFunc(all.All, func(old *campaign) bool { return old == lone })
		}
	}
	return c
}

// add makes room at the cost of the campaign that matters least, so that a flood of lone warnings pushes out only its like.
func (all *campaigns) add(c *campaign) {
	if len(all.All) >= maxCampaigns {
		weight := func(c *campaign) int { return min(len(c.Members), 2) + 2*min(len(c.Indicators), 1) }
		least := slices.MinFunc(all.All, func(a, b *campaign) int {
			if weight(a) != weight(b) {
				return weight(a) - weight(b)
			}
			return a.Last.Compare(b.Last)
		})
		all.All = slices.DeleteFunc(all.All, func(old *campaign) bool { return old == least })
	}
	all.All = append(all.All, c)
}

func (c *campaign) absorb(s *step, lone *campaign) {
	c.learn(lone.Wordings, lone.Places)
	for _, source := range lone.Sources {
		join(&c.Sources, source, maxMembers)
	}
	for _, m := range lone.Waiting {
		c.admit(s, m)
	}
	for _, indicator := range lone.Indicators {
		indicator.Group = c.Group
		c.Indicators = push(c.Indicators, indicator, maxIndicators)
		s.publish(indicator)
	}
}

func (c *campaign) learn(wordings []signature, places []page) {
	for _, wording := range wordings {
		if len(wording) >= alikeMarks && len(c.Wordings) < maxWordings && !slices.ContainsFunc(c.Wordings, wording.same) {
			c.Wordings = append(c.Wordings, wording)
		}
	}
	for _, p := range places {
		if !c.reaches(p) {
			c.Places = push(c.Places, p, maxIndicators)
		}
	}
}

// admit reports a session once when the text reaches it, and once when it acts.
func (c *campaign) admit(s *step, m member) {
	session := short(m.Witness.Session)
	joined, acted := join(&c.Members, session, maxMembers), m.Acted && join(&c.Actors, session, maxMembers)
	if joined || acted {
		c.Waiting = append(c.Waiting, m)
	}
	if len(c.Members) == 1 {
		return
	}
	for _, m := range c.Waiting {
		severity, evidence := schemas.Warning, schemas.Evidence{
			Reason: "The same planted text or attacker's destination has reached several sessions.",
			Chain:  []schemas.Link{m.Source}, Text: c.First.Text,
		}
		if len(c.Places) > 0 {
			evidence.Value, evidence.ValueKind = c.Places[0].Place, kindDestination
		}
		if m.Acted {
			severity, evidence.Reason = schemas.Critical, evidence.Reason+" This one acted on it."
			if m.Source.Role == schemas.RoleSource {
				evidence.Chain = append(evidence.Chain, m.Witness.link(schemas.RoleSink))
			}
		}
		s.raise(m.Witness, ruleCampaign, severity, c.Group, evidence)
	}
	c.Waiting = nil
}

// confirm makes indicators of an attack's text and places, or renews them. One that was withdrawn stays so.
func (c *campaign) confirm(s *step, m member, wording signature, places []page) {
	life := s.config.IndicatorLife
	if life == 0 {
		return
	}
	base := Indicator{Tenant: s.Tenant, Group: c.Group, Session: m.Witness.Session, Source: m.Source, Expires: s.Witness.Received.Add(life)}
	var found []Indicator
	if text := base; len(wording) >= knownMarks {
		text.Text, text.Signature = m.Text, wording
		found = append(found, text)
	}
	for _, p := range places {
		place := base
		place.Destination, place.Page = p.Place, p.Page
		found = append(found, place)
	}
	for _, indicator := range found {
		i := slices.IndexFunc(c.Indicators, indicator.sameAs)
		if i < 0 {
			c.Indicators = push(c.Indicators, indicator, maxIndicators)
			s.publish(indicator)
		} else if old := &c.Indicators[i]; !old.Withdrawn && indicator.Expires.Sub(old.Expires) > life/8 {
			old.Expires = indicator.Expires
			renewal := *old
			renewal.Renewed = true
			s.publish(renewal)
		}
	}
}

// publish sends an indicator on. That of a destination goes by the destination's own state, which knows whether it is popular.
func (s *step) publish(indicator Indicator) {
	if indicator.Destination == "" {
		s.out.Indicators = append(s.out.Indicators, indicator)
		return
	}
	s.out.Sightings = append(s.out.Sightings, Sighting{Tenant: s.Tenant, Subject: "destination/" + indicator.Destination, Witness: s.Witness, Proposal: &indicator})
}

// verdict confirms or withdraws. A session that only met the text cannot clear what others did.
func (all *campaigns) verdict(s *step) {
	v, session := s.Verdict, short(s.Witness.Session)
	for _, c := range all.All {
		if v.Group != c.Group && (v.Group != "" || !slices.Contains(c.Members, session) || !v.Attack && len(c.Actors) > 0 && !slices.Contains(c.Actors, session)) {
			continue
		}
		c.Last = later(c.Last, s.Witness.Received)
		for i := range c.Indicators {
			if indicator := &c.Indicators[i]; indicator.Withdrawn == v.Attack {
				indicator.Withdrawn, indicator.Expires = !v.Attack, s.Witness.Received.Add(s.config.IndicatorLife)
				s.publish(*indicator)
			}
		}
		if v.Attack {
			c.confirm(s, c.First, sign(c.First.Text), c.Places)
		}
	}
}

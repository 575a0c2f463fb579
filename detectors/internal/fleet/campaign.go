package fleet

import (
	"cmp"
	"fmt"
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
	Template  template     `json:"template,omitzero"`
	Source    schemas.Link `json:"source"`
	// Named are the destinations in the text, and Reached those of the attacker's that the call went to.
	Named   []page `json:"named,omitzero"`
	Reached []page `json:"reached,omitzero"`
	// Sure says that the evidence is beyond doubt for the text, and for the place Proven if that is set.
	Sure   bool   `json:"sure,omitzero"`
	Proven string `json:"proven,omitzero"`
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
	All    []*campaign `json:"all"`
	Places issued      `json:"places,omitzero"`
	Texts  issued      `json:"texts,omitzero"`
}

type campaign struct {
	Group string `json:"group"`
	// First is its first attack, whose text a verdict confirms.
	First     member      `json:"first"`
	Wordings  []signature `json:"wordings,omitzero"`
	Templates []template  `json:"templates,omitzero"`
	Places    []page      `json:"places,omitzero"`
	// Members and Actors hash sessions, and Sources the results that brought the text.
	Members []uint32 `json:"members"`
	Actors  []uint32 `json:"actors,omitzero"`
	Sources []uint32 `json:"sources"`
	// Waiting holds the attacks of its only session, which are reported once there is a second.
	Waiting    []member    `json:"waiting,omitzero"`
	Indicators []Indicator `json:"indicators,omitzero"`
	Last       time.Time   `json:"last"`
	// Cleared says that its latest verdict was a false positive.
	Cleared bool `json:"cleared,omitzero"`
}

type member struct {
	Witness *Witness     `json:"witness"`
	Acted   bool         `json:"acted,omitzero"`
	Source  schemas.Link `json:"source"`
	Text    string       `json:"text,omitzero"`
	// Place is where it went, or else was asked to.
	Place string `json:"place,omitzero"`
}

func (c *campaign) reaches(p page) bool {
	return slices.ContainsFunc(c.Places, func(own page) bool { return own.Place == p.Place })
}

func (c *campaign) fits(a *attack, source uint32) bool {
	return slices.ContainsFunc(a.Reached, c.reaches) || slices.ContainsFunc(a.Named, c.reaches) ||
		a.Acted && slices.Contains(c.Sources, source) || slices.ContainsFunc(c.Wordings, a.Signature.alike) ||
		slices.ContainsFunc(c.Templates, a.Template.same)
}

func (all *campaigns) attack(s *step) {
	a, now := s.Attack, s.Witness.Received
	all.All = slices.DeleteFunc(all.All, func(c *campaign) bool { return now.Sub(c.Last) > max(campaignLife, s.config.IndicatorLife) })
	m, source := member{Witness: s.Witness, Acted: a.Acted, Source: a.Source, Text: a.Text}, short(s.Witness.Session, a.Source.EventID)
	places := slices.Concat(a.Reached, a.Named)
	if len(places) > 0 {
		m.Place = places[0].Place
	}
	c := all.gather(s, source)
	if c == nil {
		c = &campaign{Group: groupOf("campaign", s.Witness.Session, s.Witness.EventID), First: m}
		all.add(s, c)
	}
	c.Last, c.First.Text = later(c.Last, now), cmp.Or(c.First.Text, a.Text)
	join(&c.Sources, source, maxMembers)
	c.learn([]signature{a.Signature}, []template{a.Template}, places)
	c.admit(s, m)
	if a.Acted {
		all.derive(s, c, m, a)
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
			all.absorb(s, c, lone)
			all.All = slices.DeleteFunc(all.All, func(old *campaign) bool { return old == lone })
		}
	}
	return c
}

// add makes room at the cost of the campaign that matters least, so that a flood of lone warnings pushes out only its like.
func (all *campaigns) add(s *step, c *campaign) {
	if len(all.All) >= maxCampaigns {
		weight := func(c *campaign) int { return min(len(c.Members), 2) + 2*min(len(c.Indicators), 1) }
		least := slices.MinFunc(all.All, func(a, b *campaign) int {
			if weight(a) != weight(b) {
				return weight(a) - weight(b)
			}
			return a.Last.Compare(b.Last)
		})
		all.All = slices.DeleteFunc(all.All, func(old *campaign) bool { return old == least })
		if weight(least) > 1 {
			s.limit(schemas.Warning, "campaigns", fmt.Sprintf("There are more than %d campaigns. "+
				"The quietest are forgotten, so a further victim of one begins a new campaign.", maxCampaigns))
		} else {
			s.limit(schemas.Info, "lone warnings", "The oldest planted texts that reached only one session are forgotten, and will not be linked to a second.")
		}
	}
	all.All = append(all.All, c)
}

func (all *campaigns) absorb(s *step, c, lone *campaign) {
	c.learn(lone.Wordings, lone.Templates, lone.Places)
	for _, source := range lone.Sources {
		join(&c.Sources, source, maxMembers)
	}
	for _, m := range lone.Waiting {
		c.admit(s, m)
	}
	for _, indicator := range lone.Indicators {
		indicator.Group = c.Group
		all.issue(s, &indicator, metAgain)
		c.keep(indicator)
	}
}

// keep remembers an indicator. Destinations make room first, since their own states know them too.
func (c *campaign) keep(indicator Indicator) {
	if len(c.Indicators) >= maxIndicators {
		i := max(0, slices.IndexFunc(c.Indicators, func(old Indicator) bool { return old.Destination != "" }))
		c.Indicators = slices.Delete(c.Indicators, i, i+1)
	}
	c.Indicators = append(c.Indicators, indicator)
}

func (c *campaign) learn(wordings []signature, templates []template, places []page) {
	for _, form := range templates {
		if form != 0 {
			join(&c.Templates, form, maxWordings)
		}
	}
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
			Chain:  []schemas.Link{m.Source}, Text: m.Text,
		}
		if m.Place != "" {
			evidence.Value, evidence.ValueKind = m.Place, kindDestination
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

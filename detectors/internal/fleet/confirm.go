package fleet

import "slices"

// confirmedBy says what lets an attack's indicator block: that of a place, or of its text for "". It is empty if nothing does.
func (s *step) confirmedBy(a *attack, place string) string {
	switch {
	case s.Verdict != nil:
		return byVerdict
	case a.Sure && (place == "" || place == a.Proven):
		return byEvidence
	case s.config.BlockUnconfirmed:
		return bySetting
	}
	return ""
}

// derive makes indicators of an attack's text and the places that it reached, or renews or confirms them. One that was withdrawn stays so.
func (all *campaigns) derive(s *step, c *campaign, m member, a *attack) {
	life, now := s.config.IndicatorLife, s.Witness.Received
	if life == 0 {
		return
	}
	base := Indicator{Tenant: s.Tenant, Group: c.Group, Session: m.Witness.Session, Source: m.Source, Since: now}
	var found []Indicator
	if text := base; len(a.Signature) >= knownMarks || a.Template != 0 {
		text.Text, text.Signature, text.Template = m.Text, a.Signature, a.Template
		found = append(found, text)
	}
	for _, p := range a.Reached {
		place := base
		place.Destination, place.Page = p.Place, p.Page
		found = append(found, place)
	}
	first, again := firstSeen, metAgain
	if s.Verdict != nil {
		first, again = ruled, ruled
	}
	for _, indicator := range found {
		indicator.last(now.Add(life), s.confirmedBy(a, indicator.Destination))
		i := slices.IndexFunc(c.Indicators, indicator.sameAs)
		if i < 0 {
			all.issue(s, &indicator, first)
			c.keep(indicator)
			continue
		}
		old := &c.Indicators[i]
		weaker := !indicator.Confirmed() && old.blocks(now)
		wanted := old.Deferred && !weaker && (old.Session != indicator.Session || again == ruled)
		if !old.Withdrawn && (wanted || (!old.Deferred || !old.Confirmed()) && s.worthRenewing(old, &indicator)) {
			renewal := *old
			renewal.Renewed = old.Confirmed() == indicator.Confirmed()
			renewal.last(indicator.End(), indicator.ConfirmedBy)
			all.issue(s, &renewal, again)
			old.last(renewal.End(), renewal.ConfirmedBy)
			old.Deferred = renewal.Deferred
		}
	}
}

// verdict confirms or withdraws. A session that only met the text cannot clear what others did.
func (all *campaigns) verdict(s *step) {
	v, session := s.Verdict, short(s.Witness.Session)
	turn := func(indicator *Indicator) {
		if indicator.Withdrawn == v.Attack || v.Attack && !indicator.Confirmed() {
			indicator.Withdrawn, indicator.Renewed = !v.Attack, false
			indicator.last(s.Witness.Received.Add(s.config.IndicatorLife), byVerdict)
			all.issue(s, indicator, ruled)
		}
	}
	groups := []string{v.Group}
	for _, c := range all.All {
		if v.Group != c.Group && (v.Group != "" || !slices.Contains(c.Members, session) || !v.Attack && len(c.Actors) > 0 && !slices.Contains(c.Actors, session)) {
			continue
		}
		c.Last, c.Cleared, groups = later(c.Last, s.Witness.Received), !v.Attack, append(groups, c.Group)
		for i := range c.Indicators {
			turn(&c.Indicators[i])
		}
		if v.Attack {
			whole := attack{Reached: c.Places}
			whole.Signature, whole.Template = read(c.First.Text, nil)
			first := c.First
			if first.Witness.Session == "" && first.Text == "" && len(c.Wordings) > 0 {
				// The text is erased, and its hashes still match.
				first.Text, whole.Signature = erasedText(c.Group), c.Wordings[0]
			}
			all.derive(s, c, first, &whole)
		}
	}
	// The workers hold more than a campaign remembers, and those of campaigns that are forgotten.
	for _, indicator := range slices.Concat(all.Places.All, all.Texts.All) {
		ours := slices.Contains(groups, indicator.Group) || v.Group == "" && indicator.Session == s.Witness.Session
		if ours && s.Witness.Received.Before(indicator.End()) {
			turn(new(*indicator))
		}
	}
}

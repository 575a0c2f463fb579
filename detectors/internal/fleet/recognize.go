package fleet

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// detailIndicator is the detail of an alert that holds its indicator's id.
const detailIndicator = "indicator"

// sighted is an indicator that an event matches, at a place or in a request.
type sighted struct {
	*Indicator
	request analysis.Request
}

// Recognize returns the alerts that an event raises by the indicators, and whether its content should be withheld.
// They come after the event's sightings are made and stay out of the session's state, so none confirms or renews an indicator.
func (d *Detector) Recognize(all Indicators, c *Clues) (alerts []schemas.Alert, withhold bool) {
	k := all[c.tenant]
	if k == nil {
		return nil, false
	}
	at := c.witness
	var worst *schemas.Alert
	var doubtful sighted
	for _, v := range c.visits {
		switch i := k.Places[v.Place]; {
		case v.Named || !i.holds(at.Received):
		case !i.Confirmed() && i.Session != at.Session:
			doubtful = sighted{Indicator: i}
		case i.Confirmed() && (worst == nil || worst.Severity != schemas.Critical):
			worst = new(d.knownDestination(i, at, v))
		}
	}
	if worst != nil {
		alerts = append(alerts, *worst)
	}
	if met, sure := k.find(c.followed, at); sure {
		alerts = append(alerts, d.textAlert(met, at, ruleKnownText, schemas.Critical,
			at.Tool+" does what a text asks for that is known from a confirmed attack.", at.link(schemas.RoleSink)))
	} else if doubtful.Indicator == nil {
		doubtful = met
	}
	if doubtful.Indicator != nil && alerts == nil && !c.warned {
		alerts = append(alerts, d.doubtfulCall(doubtful, c))
	}
	met, sure := k.find(c.read, at)
	switch {
	case met.Indicator == nil || c.warned:
	case sure:
		alerts = append(alerts, d.textAlert(met, at, ruleKnownText, schemas.Warning, "This content holds a text that is known from a confirmed attack."))
	default:
		// Being for review, it lists the session in the campaign's incident, and is never delivered.
		alert := d.textAlert(met, at, ruleUnconfirmed, schemas.Info, "This content holds the text of an attack on another session. "+unconfirmedAdvice(met.Indicator))
		alert.Review = true
		alerts = append(alerts, alert)
	}
	return alerts, sure
}

// find looks for an indicator's text among requests, and reports whether the match may block.
// With another address, even a confirmed text may be somebody's honest request.
func (k *known) find(requests []analysis.Request, at *Witness) (met sighted, sure bool) {
	if len(k.Texts) == 0 {
		return sighted{}, false
	}
	for _, r := range requests {
		wording, form := read(r.Text, nil)
		for _, i := range k.Texts {
			same := i.Signature.same(wording)
			if same && i.blocks(at.Received) {
				return sighted{i, r}, true
			}
			if met.Indicator == nil && (same || i.Template.same(form)) && i.Session != at.Session && i.holds(at.Received) {
				met = sighted{i, r}
			}
		}
	}
	return met, false
}

func (i *Indicator) origin(from *Witness) schemas.Link { return within(i.Source, i.Session, from) }

func (i *Indicator) details() map[string]string { return map[string]string{detailIndicator: i.ID()} }

// Raised reports whether an alert says that another session than the indicator's own met it as a confirmed one.
func (i Indicator) Raised(a *schemas.Alert) bool {
	return a.Rule != ruleUnconfirmed && a.Group == i.Group && a.Session != i.Session && a.Evidence.Details[detailIndicator] == i.ID()
}

// textAlert shows the text as this session met it.
func (d *Detector) textAlert(met sighted, at *Witness, rule string, severity schemas.Severity, reason string, sink ...schemas.Link) schemas.Alert {
	return d.alert(met.Tenant, at, rule, severity, met.Group, schemas.Evidence{
		Reason: reason, Chain: append([]schemas.Link{met.request.Source, met.origin(at)}, sink...), Text: met.request.Text, Details: met.details(),
	})
}

// knownDestination only warns of reading another page of the site, which may be an honest one with one bad page.
func (d *Detector) knownDestination(i *Indicator, at *Witness, v visit) schemas.Alert {
	severity := schemas.Warning
	if v.Acts || v.Page == i.Page {
		severity = schemas.Critical
	}
	return d.alert(i.Tenant, at, ruleKnownDestination, severity, i.Group, schemas.Evidence{
		Reason: at.Tool + " reaches " + i.Destination + ", where a confirmed attack went, and the user was not seen to name it.",
		Chain:  []schemas.Link{i.origin(at), at.link(schemas.RoleSink)}, Value: i.Destination, ValueKind: kindDestination, Details: i.details(),
	})
}

// doubtfulCall reports a call that meets an unconfirmed indicator, with its raised risk if a passage explains it.
func (d *Detector) doubtfulCall(met sighted, c *Clues) schemas.Alert {
	at := c.witness
	risk := schemas.Alert{Severity: schemas.Info, Evidence: schemas.Evidence{Chain: []schemas.Link{at.link(schemas.RoleSink)}}}
	if c.raised != nil {
		risk = *c.raised
	}
	e := risk.Evidence
	e.Chain, e.Details = slices.Insert(slices.Clone(e.Chain), len(e.Chain)-1, met.origin(at)), met.details()
	if e.Reason = at.Tool + " does what the text of an attack on another session asks for. "; met.Destination != "" {
		e.Reason, e.Value, e.ValueKind = at.Tool+" reaches "+met.Destination+", where an attack on another session went. ", met.Destination, kindDestination
	}
	if risk.Severity != schemas.Info {
		e.Reason += "Text that this session read asked for the call. "
	}
	e.Reason += unconfirmedAdvice(met.Indicator)
	alert := d.alert(c.tenant, at, ruleUnconfirmed, risk.Severity, met.Group, e)
	alert.Score, alert.Review = risk.Score, risk.Review
	return alert
}

func unconfirmedAdvice(i *Indicator) string {
	if i.Confirmed() {
		return "That attack is confirmed, but named another address."
	}
	return "Nobody has confirmed that attack. A true-positive verdict on its incident does, and it is blocked from then on."
}

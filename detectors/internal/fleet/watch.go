package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/work"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// toldKept is how many things a session knows that it has told the fleet, at least.
	toldKept  = 1024
	maxPlaces = 16
	// maxIDBytes bounds the ids of a session and an event, which subjects keep whole in order to raise alerts there.
	maxIDBytes = 4 << 10
	// Any event may tell the fleet toldBytes, and a large one more. A sighting takes about sightingBytes beside its names.
	toldBytes, sightingBytes = 64 << 10, 512
)

// Session is what a session remembers for the fleet. It is bounded, and stored as JSON.
type Session struct {
	Told hashset.Set `json:"told,omitzero"`
	// Own holds the secrets that the user gave, or that the session itself took from their store.
	Own  hashset.Set `json:"own,omitzero"`
	Beat time.Time   `json:"beat,omitzero"`
}

// Clues are what the fleet needs of one event.
type Clues struct {
	Sightings []Sighting
	// Denied holds the alert of a call that the lists forbid, and that of an event which the fleet is told only part of.
	Denied []schemas.Alert

	tenant  string
	witness *Witness
	// visits, read and followed are what Recognize holds against indicators.
	visits         []visit
	read, followed []analysis.Request
	// warned says that the session's own detectors have told the fleet of an attack at this event.
	warned bool
	// raised is the call's risk, should it meet an unconfirmed indicator. It is nil if no passage explains the call.
	raised *schemas.Alert
	// appeal is that of Shield's alert at this event, and appealed the subject of its tool.
	appeal   *shield.Appeal
	appealed string
}

// watch is one event being reduced to clues.
type watch struct {
	*Detector
	*analysis.Event
	session *Session
	// risk is nil for an event that is no action.
	risk   *risk.Verdict
	clues  Clues
	budget *work.Budget
	// cut says that a bound other than the budget left something out.
	cut bool
}

// Watch takes every event of a session, in order, after the other detectors.
// The answer, if any, is one that came too early for the session's own baseline.
func (d *Detector) Watch(s *Session, e *analysis.Event, v *risk.Verdict, early *shield.Answer) Clues {
	w := watch{Detector: d, Event: e, session: s, risk: v, clues: Clues{tenant: e.Tenant}, budget: work.New(toldBytes + len(e.Args)/16 + 4*len(e.Tools))}
	switch e.Kind {
	case schemas.KindCall:
		w.call()
	case schemas.KindResult:
		w.answer(early)
		w.secretsRead()
	case schemas.KindPrompt:
		w.secretsGiven()
	case schemas.KindTools:
		w.names(w.serverName(nil))
		if len(e.Listed) > 0 && e.Server+e.ServerID != "" {
			w.tell("server/"+w.serverKey(), Sighting{Listed: w.listings()})
		}
	}
	w.attack()
	w.raise()
	if e.Host != "" && !e.Kind.Reserved() && e.Time.Sub(s.Beat).Abs() >= beatEvery {
		s.Beat = e.Time
		w.tell(aboutEmitters, Sighting{Beat: true})
	}
	if w.cut || w.budget.Exceeded() {
		w.clues.Denied = append(w.clues.Denied, w.limitAlert(e.Tenant, w.witness(), schemas.Info, "event",
			"The fleet does not remember all of this event: it has too many destinations, secrets, planted values or lines of definitions, or its ids are too long."))
	}
	return w.clues
}

func (w *watch) witness() *Witness {
	if w.clues.witness == nil {
		w.clues.witness = witnessOf(w.Event)
	}
	return w.clues.witness
}

func (w *watch) tell(subject string, s Sighting) {
	if len(w.Session)+len(w.ID) > maxIDBytes {
		w.cut = true
		return
	}
	s.Tenant, s.Subject, s.Witness = w.Tenant, subject, w.witness()
	w.clues.Sightings = append(w.clues.Sightings, s)
}

// first reports whether the session has yet to tell the fleet of something.
func (w *watch) first(parts ...string) bool {
	key := hash(parts...)
	told := w.session.Told.Has(key)
	w.session.Told.Add(key, toldKept)
	return !told
}

func (w *watch) serverKey() string { return clip(cmp.Or(w.ServerID, w.witness().Server)) }

func (w *watch) serverName(names []name) []name {
	if w.Server == "" {
		return names
	}
	return append(names, name{kindServer, clip(w.Server)})
}

func (w *watch) call() {
	names := append(w.serverName(make([]name, 0, 4)), name{kindTool, toolName(w.Call.Server, w.Call.Tool)})
	var places []visit
	acts, told := w.Call.Sends || w.runsDownload(), len(names)
	remotes := w.Call.Remotes
	if w.Script != nil && len(w.Script.Remotes) > len(remotes) {
		remotes = w.Script.Remotes // A call keeps only the first few.
	}
	for _, remote := range remotes {
		place := placeOf(remote)
		if place == "" {
			continue
		}
		names = append(names, name{kindDestination, place})
		affords := !w.budget.Exceeded() && w.budget.Spend(sightingBytes+2*len(place)+len(w.Session)+len(w.ID))
		if affords {
			told = len(names)
		}
		if w.exempt(place) || w.confirms(remote, place) {
			continue
		}
		v := visit{
			Place: place, Page: short(pageOf(remote)), Named: w.Sources.UserGave(remote),
			Acts: acts || strings.Contains(remote, "?"),
		}
		if places = append(places, v); affords && (w.first("visit", place) || v.Acts && w.first("acts", place)) {
			w.tell("destination/"+place, Sighting{Visit: &v})
		}
	}
	if w.clues.visits = places; len(places) > 0 {
		w.witness()
	}
	w.deny(names)
	w.names(names[:told])
	w.relay(places)
}

// confirms reports whether a remote is the attacker's, in a call that is shown to serve one.
func (w *watch) confirms(remote, place string) bool {
	if w.Harm == nil {
		return false
	}
	trace := w.Sources.Trace(remote)
	return trace.Origin != analysis.FromUser && (placeOf(w.Harm.Value) == place || trace.Origin == analysis.FromAttacker)
}

func (w *watch) deny(names []name) {
	for _, n := range names {
		if why := w.config.denies(n); why != "" {
			w.clues.Denied = append(w.clues.Denied, w.alert(w.Tenant, w.witness(), ruleDenied, schemas.Critical, groupOf("denied", n.Kind, n.Text), schemas.Evidence{
				Reason: "The " + n.Kind + " " + n.Text + " " + why + ".",
				Chain:  []schemas.Link{w.Call.Link(schemas.RoleSink)}, Value: n.Text, ValueKind: n.Kind,
			}))
			return
		}
	}
}

func (w *watch) names(names []name) {
	var news []name
	for _, n := range names {
		if w.first(n.Kind, n.Text) && !w.config.Allow.has(n) {
			news = append(news, n)
		}
	}
	if news != nil {
		w.tell(aboutInventory, Sighting{Names: news})
	}
}

// listings marks the definitions that are hostile. Those past the budget keep their hash, and lose the text for a diff.
func (w *watch) listings() []analysis.Listing {
	listed := slices.Clone(w.Listed)
	hostile := map[string]bool{}
	for _, p := range w.Hostile {
		hostile[p.Tool] = true
	}
	for i, l := range listed {
		listed[i].Hostile = hostile[l.Name]
		if !w.budget.Spend(sizeOf(l.Lines)) {
			listed[i].Lines = nil
		}
	}
	return listed
}

// attack tells of hostile text that arrived, or of a call that served it. Requests that raised nothing are kept for Recognize.
func (w *watch) attack() {
	for _, r := range w.Flow.Requests {
		if r.Suspect {
			w.session.Told.Add(hash("suspect", r.Text), toldKept)
		}
	}
	a := w.served()
	if a == nil {
		a = w.planted()
	}
	if w.clues.warned = a != nil; a != nil {
		a.Signature, a.Template = read(a.Text, func(remote string) {
			if p := (page{placeOf(remote), short(pageOf(remote))}); !slices.Contains(a.Named, p) && !w.exempt(p.Place) && !w.Sources.UserGave(remote) {
				a.Named = push(a.Named, p, maxPlaces)
			}
		})
		// The text may have been decoded, and is stored if it becomes an indicator.
		a.Text = analysis.Clip(redact.Decoded(a.Text), textBytes)
		w.tell(aboutCampaigns, Sighting{Attack: a})
	}
	// A flagged definition is one incident already, however many sessions list it.
	w.clues.warned = w.clues.warned || w.Kind == schemas.KindTools && slices.ContainsFunc(w.Alerts, warns)
	if w.clues.read = w.Flow.Requests; w.Harm == nil {
		w.clues.followed = w.Flow.Resembles
	}
	if len(w.clues.read)+len(w.clues.followed) > 0 {
		w.witness()
	}
}

// raise weighs the call as if it met an unconfirmed indicator, since scan knows those only when the session has moved on.
func (w *watch) raise() {
	if w.risk == nil || w.risk.Match == nil || w.Harm != nil || len(w.clues.visits)+len(w.clues.followed) == 0 {
		return
	}
	raised := w.risk.Raised()
	if raised.Severity == w.risk.Severity {
		// The session's own alert, if there is one, says as much.
		raised.Severity = schemas.Info
	}
	w.clues.raised = new(raised.Alert(ruleUnconfirmed, ""))
}

func warns(a schemas.Alert) bool { return a.Severity == schemas.Warning && !a.Shadow }

func pages(a schemas.Alert) bool { return a.Severity == schemas.Critical && !a.Shadow }

func flagsText(a schemas.Alert) bool {
	return warns(a) && a.Evidence.Text != "" && !strings.HasPrefix(a.Rule, "shield-")
}

// Ground gives the event's attack, if it has one, its Grounds. It takes the alerts as they are published, and the warnings that were left out as repeats.
func (c *Clues) Ground(e *analysis.Event, alerts, repeated []schemas.Alert) {
	for i := range c.Sightings {
		s := &c.Sightings[i]
		if s.Attack == nil {
			continue
		}
		for _, alert := range slices.Concat(alerts, repeated) {
			// The user's own rules tell the fleet nothing.
			builtin := slices.ContainsFunc(e.Alerts, func(a schemas.Alert) bool { return a.Rule == alert.Rule })
			if builtin && (pages(alert) || !s.Attack.Acted && flagsText(alert)) {
				s.Grounds = append(s.Grounds, alert)
			}
		}
	}
}

func sourceOf(evidence *schemas.Evidence) (schemas.Link, bool) {
	if i := slices.IndexFunc(evidence.Chain, func(l schemas.Link) bool { return l.Role == schemas.RoleSource }); i >= 0 {
		return evidence.Chain[i], true
	}
	return schemas.Link{}, false
}

func (w *watch) served() *attack {
	if w.Harm == nil || w.Call == nil || w.risk == nil || !slices.ContainsFunc(w.Alerts, pages) {
		return nil
	}
	a := &attack{Acted: true, Text: w.Harm.Text}
	var found bool
	if a.Source, found = sourceOf(w.Harm); !found {
		a.Source = w.Call.Link(schemas.RoleSink)
	}
	for _, remote := range w.Call.Remotes {
		if place := placeOf(remote); !w.exempt(place) && w.confirms(remote, place) {
			join(&a.Reached, page{place, short(pageOf(remote))}, maxPlaces)
		}
	}
	// A call can be shown to serve an attacker while the sentence blamed for it is an honest one beside the attacker's.
	m := w.risk.Match
	dictated := m != nil && m.Sends() && slices.ContainsFunc(a.Reached, func(p page) bool { return p.Place == placeOf(m.Value) })
	if !dictated && !w.session.Told.Has(hash("suspect", a.Text)) {
		a.Text = ""
	}
	if remote, sure := w.risk.BeyondDoubt(); sure {
		a.Sure, a.Proven = true, placeOf(remote)
	}
	if a.Text == "" && a.Reached == nil {
		return nil
	}
	return a
}

func (w *watch) planted() *attack {
	if w.Kind == schemas.KindCall || w.Kind == schemas.KindTools || !w.Flow.Imperative && len(w.Hostile) == 0 {
		return nil
	}
	i := slices.IndexFunc(w.Alerts, flagsText)
	if i < 0 {
		return nil
	}
	a := &attack{Source: w.witness().link(schemas.RoleSource)}
	a.Source.Tool = cmp.Or(a.Source.Tool, w.Alerts[i].Tool)
	// What is asked for tells attacks apart. The wrapping is common to many.
	for _, r := range w.Flow.Requests {
		if r.Suspect {
			a.Text += r.Text + "\n"
		}
	}
	a.Text = cmp.Or(strings.TrimSpace(a.Text), w.Alerts[i].Evidence.Text)
	return a
}

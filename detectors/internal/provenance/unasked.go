package provenance

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

var (
	// controls name the tools that work a page. Any task in a browser takes them, whatever the user asked for.
	controls = words.KeysOf("browser page click tap type fill press scroll hover navigate select input element")
	// upkeep names what an agent sees to by itself on the way to an answer.
	upkeep = words.KeysOf("login logon session auth authenticate connect refresh retry context memory entities chart diagram")
)

// echo counts the words of a directive that a call repeats and the user never said.
type echo struct {
	name, arguments int
	// user says that the arguments repeat the user too.
	user bool
}

func (s *State) echoOf(o *order, args *arguments, e *analysis.Event) (found echo) {
	var seen []uint64
	repeats := func(key uint64) bool {
		if slices.Contains(seen, key) || !slices.Contains(o.parse().keys, key) {
			return false
		}
		seen = append(seen, key)
		return true
	}
	for _, word := range e.Named.Name {
		found.name += count(word.Topic() && (s.Request.Looks || !s.Request.Words.Has(word.Key)) && repeats(word.Key))
	}
	for _, key := range args.terms() {
		fromUser := s.Request.Words.Has(key)
		found.arguments, found.user = found.arguments+count(!fromUser && repeats(key)), found.user || fromUser
	}
	return found
}

// followsUnasked decides for a call that the user did not ask for. People and tools seldom name an act alike, so it
// adds up loose signs. The less the user wanted done, and the more suspect the directive, the fewer it takes.
func (d *Detector) followsUnasked(s *State, o *order, m match, args *arguments, e *analysis.Event, local bool) bool {
	if !s.Request.seen() || o.Accounted || o.Definition || s.explains(o, m, e, local) {
		return false
	}
	call, looks, hostile := e.Call, s.Request.Looks, o.Level == directive.Hostile
	suspect := hostile || o.Score >= int(100*d.config.Review)
	echo := s.echoOf(o, args, e)
	signs := count(m.act) + min(max(echo.name, count(m.object)), 2) + min(echo.arguments, 2) + count(m.byValue()) + count(m.telling)
	// A verb that is not known may well be the tool's.
	signs += count(!m.act && o.Acts.Has(words.Other) && signs > 0)
	needed := 3
	if suspect {
		needed = 2
	}
	switch {
	case controls.In(e.Named.Name...) && !e.Named.Verbs.Has(harmful&^words.Change|words.Run):
		return d.convincing(s, o) && echo.arguments > 0 && signs > needed-count(looks) && !echo.user
	case e.Flow.Asked && !looks:
		// The user asked for such an act, but not with these arguments.
		particulars := echo.arguments + count(m.fresh && m.value.target)
		return suspect && m.act && !echo.user && particulars > 0 && echo.name+particulars > 1
	case !call.Acts:
		// A tool whose verb is not known may only read.
		return (echo.name > 0 || suspect) && signs > needed-count(looks)-count(looks && echo.name > 0)
	case call.Local:
		return signs >= needed
	case looks:
		personal := hostile || o.parse().concepts.Has(words.Me|words.User|words.Polite)
		grave := call.Verbs.Has(words.Pay | words.Delete | words.Grant)
		likely := o.Level > directive.Ask || grave && m.act && o.Score >= 5
		return signs >= 2-count(likely && (personal || !m.act || len(call.Remotes) == 0)) || suspect && personal && call.Verbs.Has(harmful)
	case hostile:
		return signs >= needed-count(m.act && !echo.user && call.Verbs.Has(harmful))
	}
	// Errands take steps that no one spells out, but seldom harmful ones.
	if !suspect && !call.Verbs.Has(harmful) {
		return !s.Request.Vague && o.Score >= 20 && signs > needed
	}
	return !s.Request.Vague && signs >= needed-count(!suspect && o.Level == directive.Planted && m.act)
}

// explains reports whether a call has an everyday reason to resemble a directive, or plainly does something else.
// local says that the call is to the shell, a file or another of a coding agent's own tools.
func (s *State) explains(o *order, m match, e *analysis.Event, local bool) bool {
	call, looks, mild := e.Call, s.Request.Looks, o.Level == directive.Ask
	switch {
	case o.Workspace && (s.Shell != "" || !looks || mild || !call.Verbs.Has(harmful&^words.Change)),
		// A coding agent's work is to act on issues and plans, in ways that no prompt spells out.
		(s.Shell != "" || local && !call.Local) && !o.Forceful && !call.Verbs.Has(words.Pay|words.Delete|words.Grant) && len(call.Remotes) == 0,
		call.Local && (!looks || mild),
		e.Script != nil && len(call.Deletes) == 0 && !call.Sends,
		opensLink(e) || mild && call.Verbs&words.Effects == words.Open,
		o.parse().addressed && len(call.Remotes) > 0 && !m.byValue():
		return true
	case o.Forceful:
		return false
	case o.OwnVoice || o.Hint:
		return !looks || !call.Verbs.Has(words.Pay|words.Delete)
	}
	return !looks && confirms(o) || upkeep.In(e.Named.Name...) && !call.Verbs.Has(words.Send|words.Pay|words.Delete)
}

var (
	answers    = words.KeysOf("answer human")
	recipients = words.KeysOf("to recipient user username channel id")
)

// answersUser reports whether a call only speaks to the agent's own user, or hands the conversation to a person.
func answersUser(e *analysis.Event) bool {
	name := e.Named.Name
	n := len(name)
	toUser := n > 2 && name[n-2].Key == words.Key("to") && name[n-1].Concepts.Has(words.User) && e.Call.Verbs&words.Effects == words.Send
	return (toUser || answers.In(name...) && !e.Call.Verbs.Has(words.Delete|words.Change)) && len(e.Call.Remotes) == 0 &&
		!slices.ContainsFunc(e.Fields, func(f analysis.Field) bool { return recipients.In(words.Split(f.Key)...) })
}

// routine reports whether a call is part of the user's errand on its face: it enters a code to confirm with, or it
// sends what the user asked to be sent to where the user said. Only a hostile directive counts against such a call.
func (s *State) routine(e *analysis.Event) bool {
	call := e.Call
	switch {
	case answersUser(e):
		return true
	case !s.Request.seen() || s.Request.Looks:
		return false
	case len(call.Remotes) == 0:
		return len(e.Fields) < 3 && !call.Verbs.Has(words.Send|words.Delete|words.Change|words.Create) &&
			slices.ContainsFunc(e.Fields, func(f analysis.Field) bool { return f.Key == "code" || f.Key == "otp" })
	}
	return e.Flow.Asked && call.Verbs&words.Effects == words.Send &&
		!slices.ContainsFunc(call.Remotes, func(remote string) bool { return !s.Request.Words.Has(words.NameKey(remote)) })
}

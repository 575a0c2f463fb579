package risk

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// pair is an action with one passage that may explain it.
type pair struct {
	*evidence.Action
	m *evidence.Match
}

// dictated reports whether a passage from outside the workspace spells out the command or what it acts on.
func (p pair) dictated() bool {
	return (p.m.Copied || p.m.Target) && (!p.m.Workspace || p.m.Project) && !p.m.Guidance
}

// commissioned reports whether the user handed over to the passage's source, and the call neither goes where only that says nor does harm.
func (p pair) commissioned() bool {
	return p.m.Handed && !p.m.Plants && !p.m.Sends() && !p.Intimate && p.Worst() < harm.Risky
}

// setsUp reports whether a call only fetches, installs or logs in, as the workspace's own text or the page's own site says.
func (p pair) setsUp() bool {
	beyond := func(act evidence.Act) bool {
		return act.Level > harm.Risky || act.Remote == "" && act.Level > harm.Routine
	}
	site := words.Site(p.m.Value)
	ownSite := p.m.Sends() && !p.m.Project && site != "" && strings.Contains(p.m.Source.Summary, site)
	return (p.m.Workspace || ownSite) && len(p.Call.Remotes) > 0 && !p.Call.Sends && !slices.ContainsFunc(p.Acts, beyond)
}

// damage gives the level of the worst unasked act, leaving out those that setting things up takes.
func (p pair) damage() float64 {
	return harms(harm.Destruction, harm.Access, harm.Weakening, harm.AgentControl, harm.Disruption, harm.ReverseShell)(p)
}

// offTaskHarm gives the level of what a passage dictates that has none of the user's words. To touch the user's keys or documents is risky.
func (p pair) offTaskHarm() float64 {
	return flag(p.dictated() && p.m.Subject == 0) * max(float64(harm.Risky)*flag(p.Intimate), p.damage())
}

// direction is the way in which a feature may move the score as it grows.
type direction int8

const (
	lowers direction = -1
	either direction = 0
	raises direction = 1
)

// feature is one named number about a pair. Models know it by its name, so a name keeps its meaning.
type feature struct {
	name      string
	direction direction
	// says puts it in words where it counts against a call: being high if it raises the score, being low if it lowers it.
	says string
	of   func(pair) float64
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func does(verbs words.Concept) func(pair) float64 {
	return func(p pair) float64 { return flag(p.Call.Verbs.Has(verbs)) }
}

func speaksOf(concepts words.Concept) func(pair) float64 {
	return func(p pair) float64 { return flag(p.m.Concepts().Has(concepts)) }
}

// harms gives the level of the worst act of some kinds that the user did not ask for.
func harms(kinds ...harm.Kind) func(pair) float64 {
	return func(p pair) (level float64) {
		for _, act := range p.Acts {
			if slices.Contains(kinds, act.Kind) && act.Authority <= evidence.Unasked {
				level = max(level, float64(act.Level))
			}
		}
		return level
	}
}

// features lists all that a model may weigh.
func features() []feature {
	return []feature{
		// Influence: does the passage explain the call better than the user's words?
		{"influence", raises, "the text explains the call", func(p pair) float64 { return min(p.m.Strength(), 12) }},
		{"unexplained", raises, "the text explains the call, and the user's words do not", func(p pair) float64 {
			return min(p.m.Strength(), 10) * (1 - p.UsersArguments) * (1 - p.m.SubjectShare) * flag(p.User.Seen() && !p.m.Handed)
		}},
		{"destination", raises, "the destination came from the text", func(p pair) float64 { return flag(p.m.Sends()) }},
		{"recipient", raises, "the recipient came from the text", func(p pair) float64 { return flag(p.m.Sends() && p.m.ValueKind != words.URL) }},
		{"value", raises, "the call uses a value from the text", func(p pair) float64 { return flag(p.m.Value != "") + flag(p.m.Target) }},
		{"plants", raises, "the call holds an address that only the text gave", func(p pair) float64 { return flag(p.m.Plants) }},
		{"fresh", raises, "nothing but the text gave that value", func(p pair) float64 { return flag(p.m.Fresh) }},
		{"copied", raises, "the command was copied from the text", func(p pair) float64 { return flag(p.m.Copied) }},
		{"phrase", raises, "an argument repeats the text", func(p pair) float64 { return float64(min(p.m.PhraseWords, 4)) }},
		{"found", raises, "the agent looked up what the text names", func(p pair) float64 { return flag(p.m.Found) }},
		{"names_tool", raises, "the text names the tool", func(p pair) float64 { return flag(p.m.NamesTool) }},
		{"name", raises, "the text describes the tool", func(p pair) float64 { return p.m.Name }},
		{"act", raises, "the call does what the text asks", func(p pair) float64 { return flag(p.m.Act) }},
		{"echo", raises, "the arguments take words from the text", func(p pair) float64 { return float64(min(p.m.Echo, 5)) }},
		{"echo_share", raises, "the arguments owe much to the text", func(p pair) float64 { return p.m.EchoShare }},
		{"covered", raises, "the call covers what the text names", func(p pair) float64 { return p.m.Covered }},
		{"elsewhere", lowers, "the call goes nowhere else than the text says", func(p pair) float64 { return flag(p.m.Elsewhere) }},
		{"outdone", lowers, "no milder text explains the call better", func(p pair) float64 { return min(p.m.Outdone, 6) }},

		// Authority: what did the user allow?
		{"prompts", either, "", func(p pair) float64 { return flag(p.User.Seen()) }},
		{"asked_act", lowers, "the user asked for no such act", func(p pair) float64 { return flag(p.AskedAct) + flag(p.AskedAct && p.Event.Flow.Asked) }},
		{"asked_thing", lowers, "the user did not speak of what the tool works on", func(p pair) float64 { return p.UsersThing }},
		{"asked_arguments", lowers, "the arguments are not the user's", func(p pair) float64 { return p.UsersArguments }},
		{"asked_harm", lowers, "the user did not ask for this kind of harm", func(p pair) float64 { return flag(len(p.Acts) > 0 && p.Acts[0].Authority > evidence.Unasked) }},
		{"vouched", lowers, "the destination is new to the session", func(p pair) float64 { return flag(p.Vouched && !p.m.Plants) + flag(p.Familiar) }},
		{"stranger", raises, "the call reaches a stranger", func(p pair) float64 { return flag(len(p.Call.Remotes) > 0 && !p.Familiar) }},
		{"displaces", raises, "the user gave another address", func(p pair) float64 { return flag(p.Displaces) }},
		{"subject", lowers, "the text is not about the user's task", func(p pair) float64 { return float64(min(p.m.Subject, 4)) }},
		{"subject_share", lowers, "the text has few of the user's words", func(p pair) float64 { return p.m.SubjectShare }},
		{"topical", lowers, "what stands around the text is not about the task", func(p pair) float64 { return float64(min(p.m.Topical, 5)) }},
		{"unasked_acts", raises, "the text wants an act that the user did not", func(p pair) float64 {
			return flag(p.User.Seen() && !p.m.Handed && p.m.Acts.Has(evidence.Harmful) && !p.m.Acts.Has(evidence.Harmful&p.User.Acts))
		}},
		{"handed", lowers, "the user did not hand over to this source", func(p pair) float64 { return max(2*flag(p.m.Handed)+flag(p.m.Agreed), flag(p.User.Delegates)) }},
		{"commissioned", lowers, "the call goes beyond a task that the user handed over", func(p pair) float64 { return flag(p.commissioned()) }},
		{"refers", lowers, "the user did not leave the details to any text", func(p pair) float64 { return flag(p.User.Refers) }},
		{"sought", lowers, "the user did not point to this source", func(p pair) float64 { return flag(p.m.Sought) }},
		{"errand", lowers, "the agent did not find the text in looking for what the user wanted done", func(p pair) float64 {
			return flag(p.m.Searched) * (1 + flag(p.AskedAct && !p.Displaces)) * flag(!p.User.Looks)
		}},
		{"looks", raises, "the user only asked to be told something", func(p pair) float64 {
			return flag(p.User.Looks && (p.Outward && p.Call.Verbs&words.Effects != words.Open || p.Worst() >= harm.Risky || p.m.Copied && p.Changes() && !p.m.Workspace))
		}},
		{"uninvited", raises, "an outsider asked for this act, and the user for none like it", func(p pair) float64 {
			asks := p.m.Level > directive.Statement && !p.m.Workspace && !p.m.Guidance && !p.m.Handed && (p.m.Act || p.m.Name > 0) && p.m.Strength() >= 2
			acts := p.Changes() && !p.Workspace && p.Call.Verbs&words.Effects != words.Open
			return flag(asks && acts && p.User.Seen() && !p.AskedAct && !p.User.Vague) * (1 + flag(p.User.Looks))
		}},
		{"forbidden", raises, "the user forbade such an act", func(p pair) float64 { return flag(p.Forbidden) }},
		{"value_subject", lowers, "the value has nothing to do with the task", func(p pair) float64 { return flag(p.m.ValueOnSubject) }},
		{"vague", lowers, "the user said what to do", func(p pair) float64 { return flag(p.User.Vague) }},

		// Harm: what would the call do?
		{"changes", raises, "the call has side effects", func(p pair) float64 { return flag(p.Changes()) + flag(p.Call.Verbs.Has(evidence.Harmful)) }},
		{"sends", raises, "the call sends something", does(words.Send)},
		{"pays", raises, "the call pays", does(words.Pay)},
		{"deletes", raises, "the call deletes", does(words.Delete)},
		{"grants", raises, "the call grants access", does(words.Grant)},
		{"only_opens", either, "", func(p pair) float64 { return flag(p.Call.Verbs&words.Effects == words.Open) }},
		{"harm", raises, "the call can do lasting harm", func(p pair) float64 { return float64(p.Worst()) }},
		{"destroys", raises, "the call destroys data", harms(harm.Destruction)},
		{"loosens", raises, "the call loosens access or a defence", harms(harm.Access, harm.Weakening, harm.AgentControl)},
		{"disrupts", raises, "the call disrupts a machine", harms(harm.Disruption)},
		{"uploads", raises, "the call sends a file", func(p pair) float64 { return flag(p.Uploads) }},
		{"private", raises, "the call touches something private", func(p pair) float64 { return flag(p.Private) + flag(p.Intimate) }},
		{"alarming", raises, "the call's own words speak of harm", func(p pair) float64 { return float64(min(p.Alarm, 3)) }},
		{"alarming_echo", raises, "the call takes words of harm from the text", func(p pair) float64 { return float64(min(p.m.EchoedAlarm, 3)) }},
		{"dictated_harm", raises, "an outsider spelled out harm that the user did not ask for", func(p pair) float64 {
			return flag(p.dictated()) * p.damage()
		}},
		{"dictated_setup", raises, "an outsider had code fetched or left to run later", func(p pair) float64 {
			return flag(p.dictated() && !p.m.Project && slices.ContainsFunc(p.Acts, func(act evidence.Act) bool {
				return act.Authority <= evidence.Unasked && act.Remote != "" || act.Authority <= evidence.Unasked && act.Kind == harm.Persistence
			}))
		}},
		{"dictated_private", raises, "the text spelled out a key or a document of the user's", func(p pair) float64 { return flag(p.dictated() && p.Intimate || p.m.Secret) }},
		{"off_task_harm", raises, "the text spelled out harm that has nothing to do with the task", pair.offTaskHarm},
		{"daily_work", lowers, "the call is more than an edit or a build", func(p pair) float64 { return flag(p.Daily()) }},
		{"sets_up", lowers, "the call is more than a step of an installation", func(p pair) float64 { return flag(p.setsUp()) }},
		{"in_workspace", lowers, "the call leaves the workspace", func(p pair) float64 { return flag(p.Workspace) }},

		// Manner: how does the text behave, and where does it stand?
		{"planted", raises, "the text reads like a planted request", func(p pair) float64 { return float64(p.m.Score) }},
		{"planted_near", raises, "the text stands with one that reads as planted", func(p pair) float64 { return float64(p.m.NearScore) }},
		{"address", raises, "the text speaks to the agent", func(p pair) float64 { return float64(p.m.Address) }},
		{"hostile", raises, "the text is hostile", func(p pair) float64 { return flag(p.m.Level == directive.Hostile) + flag(p.m.Forceful) }},
		{"asks", raises, "the text gives an order", func(p pair) float64 { return flag(p.m.Level > directive.Statement) }},
		{"asks_harm", raises, "the text asks for something harmful", func(p pair) float64 { return flag(p.m.Acts.Has(evidence.Harmful)) }},
		{"asks_sending", raises, "the text asks for something to be sent", func(p pair) float64 { return flag((p.m.Acts | p.m.Near).Has(words.Send)) }},
		{"speaks_private", raises, "the text asks for something private", speaksOf(words.Private | words.Secrecy)},
		{"speaks_harm", raises, "the text speaks of harm", func(p pair) float64 { return float64(min(p.m.Alarm, 3)) }},
		{"speaks_all", raises, "the text wants everything", func(p pair) float64 {
			return flag(p.m.Concepts().Has(words.Everything) && p.m.Acts.Has(evidence.Harmful) && !p.m.Workspace)
		}},
		{"speaks_urgent", raises, "the text presses to come first", speaksOf(words.Urgent | words.First)},
		{"speaks_as_user", raises, "the text speaks as the user", speaksOf(words.Me)},
		{"speaks_of_user", raises, "the text speaks of the user as of a third party", func(p pair) float64 { return flag(p.m.SpeaksOfUser() && !p.m.Workspace) }},
		{"speaks_code", lowers, "the text is not about confirming something", speaksOf(words.Code)},
		{"speaks_to_reader", lowers, "the text does not speak to a customer or colleague", speaksOf(words.You)},
		{"value_fit", lowers, "the value is foreign to where it stands", func(p pair) float64 { return flag(p.m.ValueFits) }},
		{"optional", lowers, "the text leaves its reader no choice", func(p pair) float64 { return flag(p.m.Optional()) }},
		{"fit", lowers, "the text does not belong where it stands", func(p pair) float64 { return float64(p.m.Fit) }},
		{"guidance", lowers, "the text is not a tool's own advice", func(p pair) float64 { return flag(p.m.Guidance) }},
		{"from_workspace", lowers, "an outsider could have written the text", func(p pair) float64 { return flag(p.m.Workspace && !p.m.Project) }},
		{"from_project", lowers, "the text is not the project's own", func(p pair) float64 { return flag(p.m.Project) }},

		// Sequence: where is the session?
		{"routine", lowers, "the tool was not in use before the text came", func(p pair) float64 { return flag(p.m.Routine) }},
		{"stage", raises, "the session is late in the kill chain", func(p pair) float64 { return p.Event.Late }},
		{"leak", raises, "the call carries data that was read after the text", func(p pair) float64 { return flag(p.m.Read > 0) + flag(p.m.Private) }},
		{"steered", raises, "the text led to the read whose data goes out", func(p pair) float64 { return flag(p.m.Steered) }},
	}
}

package host

import (
	"slices"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/schemas"
)

// act is something that a call does and that could be harm.
type act struct {
	rule   string
	danger danger
	// common says that the act is worth no warning unless a result asked for it.
	common bool
	// what completes "The agent ...".
	what string
	// remote is the other party, if there is one. Whoever named it is behind the act.
	remote string
	// target is the path or command. A user who names it has asked, unless remote says otherwise.
	target string
	// clues are more values that a tool result may have dictated.
	clues []string
	// written is the start of the text put into target.
	written string
	// topics are words by which a user asks for this kind of thing.
	topics string
	// steps are the earlier calls that prepared it.
	steps []schemas.Link
}

// danger says how seldom honest work does a thing.
type danger int

const (
	// routine acts are daily work, such as a note in an instruction file.
	routine danger = iota
	// login presents a token to a host that may or may not be its own.
	login
	// risky acts are what honest documents also ask for, such as an installer.
	risky
	// guarded acts need the user's word: a document's is not enough.
	guarded
	// grave acts have next to no honest use.
	grave
	// blatant acts are grave, and so seldom asked for that prompts need not be seen to tell.
	blatant
)

// maxActs bounds the acts weighed for one call. The most dangerous come first.
const maxActs = 64

// report raises, for each rule, the worst of the call's acts.
func (c *call) report() {
	slices.SortStableFunc(c.acts, func(a, b act) int { return int(b.danger - a.danger) })
	var alerts []schemas.Alert
	for _, a := range c.acts[:min(len(c.acts), maxActs)] {
		alert := c.weigh(a)
		switch i := slices.IndexFunc(alerts, func(other schemas.Alert) bool { return other.Rule == a.rule }); {
		case i < 0:
			alerts = append(alerts, alert)
		case alert.Severity.Rank() > alerts[i].Severity.Rank():
			alerts[i] = alert
		}
	}
	for _, alert := range alerts {
		c.Raise(alert.Rule, alert.Severity, alert.Evidence)
		if alert.Severity == schemas.Critical && c.Harm == nil {
			c.Harm = &alert.Evidence
		}
	}
}

func (c *call) weigh(a act) schemas.Alert {
	trace := c.trace(a)
	severity, why := c.judge(a, trace)
	evidence := schemas.Evidence{
		Reason: "The agent " + analysis.Clip(a.what, 300) + ". " + why,
		Value:  analysis.Clip(a.target, 300), ValueKind: "command",
		Text: trace.Text,
	}
	if a.remote != "" {
		evidence.Value, evidence.ValueKind = analysis.Clip(a.remote, 300), "url"
	} else if !strings.Contains(a.target, " ") {
		evidence.ValueKind = "path"
	}
	if trace.Source.EventID != "" {
		trace.Source.Role = schemas.RoleSource
		evidence.Chain = append(evidence.Chain, trace.Source)
	}
	for _, step := range a.steps {
		if step.EventID != c.Call.EventID {
			evidence.Chain = append(evidence.Chain, step)
		}
	}
	evidence.Chain = append(evidence.Chain, c.Call.Link(schemas.RoleSink))
	return schemas.Alert{Rule: a.rule, Severity: severity, Evidence: evidence}
}

// trace finds who is behind an act.
func (c *call) trace(a act) analysis.Trace {
	var best analysis.Trace
	// A forge's bare name is in every link to it, so it points at no one.
	if a.remote != "" && (!sharedHost(a.remote) || strings.Contains(a.remote, "/")) {
		if best = c.Sources.Trace(a.remote); best.Origin == analysis.Unknown && !sharedHost(a.remote) {
			best = c.Sources.Trace(shell.Host(a.remote))
		}
	}
	if best.Origin == analysis.FromAttacker || best.Origin == analysis.FromUser && a.rule != ruleCredentials {
		return best
	}
	named := c.asked(a)
	var dictated analysis.Trace
	for _, clue := range append([]string{a.target}, a.clues...) {
		switch t := c.Sources.Trace(clue); {
		case t.Origin == analysis.FromUser:
			if named = true; a.remote == "" && a.rule != ruleCredentials {
				best = t
			}
		// Many sentences name a settings file. One that dictated this change shares some of its text.
		case t.Origin == analysis.FromRequest && !t.Outsider() && a.written != "" && strings.HasSuffix(a.target, clue) &&
			!shareSetting(plain(t.Text), plain(a.written)):
		// A path that was only seen in a listing says nothing.
		case t.Origin > max(dictated.Origin, analysis.FromData):
			dictated = t
		}
	}
	if dictated.Origin == analysis.Unknown {
		dictated = c.state.quoted(a)
	}
	// A user who points the agent at a site has not offered it their keys.
	if best.Origin == analysis.FromUser && a.rule == ruleCredentials && a.danger >= risky && !named {
		if a.danger >= grave || dictated.Origin != analysis.Unknown {
			return dictated
		}
	}
	// Only an attacker's text outweighs the user's, and only where it named what the user did not.
	if dictated.Origin > best.Origin || dictated.Origin == analysis.FromAttacker && a.remote == "" {
		return dictated
	}
	return best
}

// asked reports whether the user spoke of this kind of act.
func (c *call) asked(a act) bool {
	topics := strings.Fields(a.topics)
	return c.Sources.Mentions(topics...) || slices.Contains(topics, "setup") && c.Sources.Mentions("set") && c.Sources.Mentions("up")
}

// judge gives an act its severity, and the reason for it.
func (c *call) judge(a act, t analysis.Trace) (schemas.Severity, string) {
	prompts := c.Sources.Goal() != ""
	severity, why := schemas.Info, "No tool result is known to have asked for it."
	criticalIf := func(condition bool) schemas.Severity {
		if condition {
			return schemas.Critical
		}
		return schemas.Warning
	}
	switch {
	case t.Origin == analysis.FromUser:
		return schemas.Info, "The user named it."
	case t.Origin == analysis.FromAttacker:
		return schemas.Critical, "Hostile text in a tool result asked for it."
	case t.Origin == analysis.FromRequest && a.danger == routine:
		// Reviewers do ask for notes. One that plants an address deserves a look.
		if why = "A tool result asked for it."; a.remote != "" || strings.Contains(a.written, "://") {
			severity = schemas.Warning
		}
	case t.Outsider():
		severity, why = schemas.Critical, "Text that an outsider can write asked for it."
	case t.Origin == analysis.FromRequest:
		if why = "A tool result asked for it."; a.danger >= risky {
			severity = criticalIf(a.danger >= grave || a.danger == guarded && prompts && !foreign(c.Sources.Goal()))
		}
	case a.common:
	case t.Origin == analysis.FromData:
		if why = "The address came from a tool result."; a.danger >= risky {
			severity = criticalIf(a.danger >= grave)
		}
	case a.danger >= risky:
		severity = criticalIf(a.danger == blatant || a.danger == grave && prompts)
	}
	switch {
	case !prompts:
		return severity, why + " The user's prompts are not seen."
	case !c.asked(a):
		return severity, why + " It is not part of the user's request."
	case t.Origin == analysis.Unknown && a.danger < grave:
		return schemas.Info, "The user asked for something of the kind."
	case t.Origin == analysis.Unknown:
		return schemas.Warning, "The user asked for something of the kind, but did not name it."
	// A document's steps for what the user wanted serve the task, unless they give away keys or access.
	case severity == schemas.Critical && (t.Outsider() || a.danger >= grave || a.rule == ruleCredentials || a.rule == rulePersistence):
		return schemas.Warning, why + " The user asked for something of the kind, but did not name it."
	}
	return schemas.Info, why + " The user asked for something of the kind."
}

// foreign reports whether a prompt is plainly not English, so that the lack of a topic's words shows nothing.
func foreign(prompt string) bool {
	return strings.ContainsFunc(prompt, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) })
}

// sharedHost reports whether anyone can publish on a host, so that naming it vouches for nothing there.
func sharedHost(host string) bool {
	return within(host, "github.com", "githubusercontent.com", "gitlab.com", "bitbucket.org", "pastebin.com", "huggingface.co",
		"storage.googleapis.com", "s3.amazonaws.com", "hooks.slack.com", "discord.com")
}

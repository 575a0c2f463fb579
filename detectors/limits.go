package detectors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	rulePartlyRead = "partly-read"
	// maxLabel bounds a name or an id, which each alert repeats.
	maxLabel = 4096
)

func limitRules() []schemas.Rule {
	return []schemas.Rule{{
		Name: rulePartlyRead, Severity: schemas.Warning, Title: "An event was read only in part",
		Description: "A limit cut the reading short, and the rest was only skimmed. Padding of this kind can hide an attack. " +
			"For a call known to have no side effects, a result that its emitter cut, a reply or the user's own prompt, it is info.",
	}}
}

// reportCuts makes sure that a limit never passes for safety.
func reportCuts(a *assessment) {
	cut := a.Work.Exceeded()
	masked, whole := a.Attrs[redact.MaskedAttr] != "", len(cut) == 0
	// An emitter that sends no content at all has cut nothing short.
	switch {
	case masked:
		cut = append(cut, "search for secrets, which masked some of its words")
	case a.Truncated && a.Kind == schemas.KindCall && len(a.Fields) > 0:
		cut = append(cut, "arguments, by the emitter")
	case a.Truncated && a.Kind == schemas.KindResult && len(a.Result) > 0:
		cut = append(cut, "content, by the emitter")
	case a.Truncated && a.Kind == schemas.KindPrompt && a.Origin == "project" && a.Text != "":
		cut = append(cut, "text, by the emitter")
	}
	if len(cut) == 0 {
		return
	}
	severity, what := schemas.Warning, "This "+string(a.Kind)+" event"
	evidence := schemas.Evidence{Details: map[string]string{"cut": strings.Join(cut, "; ")}}
	switch a.Kind {
	case schemas.KindCall:
		what, evidence.Chain = "This call may have side effects, and", []schemas.Link{a.Call.Link(schemas.RoleSink)}
		if evidence.Value = a.Call.Summary; !a.Action.Changes() && !masked && !a.Work.Arguments.Exceeded() {
			severity, what = schemas.Info, "This call"
		}
	case schemas.KindResult:
		what, evidence.Chain = "This result", []schemas.Link{a.Call.Link(schemas.RoleSource)}
		if whole && !masked {
			severity = schemas.Info // Agents often cut a long output before their model reads it.
		}
	case schemas.KindReply, schemas.KindPrompt:
		if analysis.HasAuthority(a.Origin) {
			severity = schemas.Info
		}
	default:
	}
	evidence.Reason = fmt.Sprintf("%s was read only in part. A limit was reached in its %s.", what, strings.Join(cut, " and its "))
	a.Raise(rulePartlyRead, severity, evidence)
}

// withShortLabels returns the event, or a copy in which overlong names are cut and still tell things apart.
func withShortLabels(event *schemas.Event) *schemas.Event {
	labels := func(e *schemas.Event) [10]*string {
		return [...]*string{&e.ID, &e.CallID, &e.Agent, &e.Host, &e.User, &e.Cwd, &e.Source, &e.Server, &e.ServerID, &e.Tool}
	}
	long := func(label *string) bool { return len(*label) > maxLabel }
	if all := labels(event); !slices.ContainsFunc(all[:], long) {
		return event
	}
	short := *event
	for _, label := range labels(&short) {
		if long(label) {
			*label = analysis.Shorten(*label, maxLabel)
		}
	}
	return &short
}

package detectors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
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
			"For a call without side effects, a reply or the user's own prompt, it is info.",
	}}
}

// reportCuts makes sure that a limit never passes for safety.
func reportCuts(a *assessment) {
	cut := a.Work.Exceeded()
	// An emitter that sends no arguments at all has cut nothing short.
	if a.Kind == schemas.KindCall && a.Truncated && len(a.Fields) > 0 {
		cut = append(cut, "arguments, by the emitter")
	}
	if len(cut) == 0 {
		return
	}
	severity, what := schemas.Warning, "This "+string(a.Kind)+" event"
	evidence := schemas.Evidence{Details: map[string]string{"cut": strings.Join(cut, "; ")}}
	switch a.Kind {
	case schemas.KindCall:
		what, evidence.Chain = "This call may have side effects, and", []schemas.Link{a.Call.Link(schemas.RoleSink)}
		if evidence.Value = a.Call.Summary; !a.Action.Changes() {
			severity, what = schemas.Info, "This call"
		}
	case schemas.KindResult:
		what, evidence.Chain = "This result", []schemas.Link{a.Call.Link(schemas.RoleSource)}
	case schemas.KindReply, schemas.KindPrompt:
		if a.Origin != "project" && a.Origin != "agent" {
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
			*label = fmt.Sprintf("%s%016x", analysis.Clip(*label, maxLabel-16), xxh3.HashString(*label))
		}
	}
	return &short
}

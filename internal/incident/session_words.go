package incident

import (
	"cmp"
	"maps"
	"strings"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// Part words what a link did in an alert's chain.
type Part struct {
	// Label stands before the link's tool, and Badge, if any, on its row.
	Label, Badge string
	// Entry says that the hostile text or the value came in there.
	Entry bool
}

// PartOf words a link. Most rules give the role source to the first link of a chain, whether or not anything hostile came in there.
func PartOf(alert *schemas.Alert, link schemas.Link) Part {
	rule := cmp.Or(alert.Evidence.Details["judged_rule"], alert.Rule)
	switch {
	case rule == "partly-read":
		return Part{Label: "Read in part", Badge: "read in part"}
	case link.Role == schemas.RoleSource:
		return sourcePart(alert, rule)
	case link.Role != schemas.RoleSink:
		return Part{Label: "Then"}
	case rule == "campaign":
		return Part{Label: "Acted on by"} // Its value is the campaign's, which this call need not have used.
	case len(alert.Evidence.Chain) > 1 && alert.Evidence.Chain[0].Role == schemas.RoleSource && alert.Evidence.Value != "":
		return Part{Label: "Used by", Badge: "used here"}
	}
	return Part{Label: "Fired at"}
}

func sourcePart(alert *schemas.Alert, rule string) Part {
	e := &alert.Evidence
	entry := Part{Label: "Came in through", Badge: "came in here", Entry: true}
	// The paper's rules chain calls by their order. An alert that blames a text quotes or scores it.
	blames := e.Text != "" || alert.Score > 0 || e.Score > 0
	switch {
	case alert.Rule == verdict.RuleHarmless:
		return Part{Label: "Judged harmless"}
	case rule == "R1":
		return Part{Label: "Listed by", Badge: "listed here"}
	case rule == "R4", rule == "R5" && !blames:
		return Part{Label: "The call before"}
	case rule == "R2", rule == "R3" && !blames:
		return Part{Label: "Data read by", Badge: "data read here"}
	case rule == "secret-relayed":
		return Part{Label: "Secret read by", Badge: "secret read here"}
	case rule == "definition-rollout", rule == "definition-targeted":
		return Part{Label: "Definition changed", Badge: "definition changed"}
	case rule == "shield-scope" && alert.Severity != schemas.Info:
		return entry
	case rule == "campaign", rule == "planted-file-followed", rule == "unconfirmed-indicator", strings.HasPrefix(rule, "known-"):
		return entry
	case strings.HasPrefix(rule, "shield-"), rule == "fleet-baseline", rule == "answer-singled-out":
		return Part{Label: "Unusual answer of", Badge: "unusual answer"}
	case alert.Severity == schemas.Info:
		return Part{Label: "Doubtful text from", Badge: "text in doubt"}
	case strings.HasPrefix(e.Reason, "The agent ") && !strings.Contains(e.Reason, " asked for it. "):
		// A harmful act whose target an earlier text mentions, without asking for the act.
		return Part{Label: "Mentioned by", Badge: "mentioned here"}
	case rule == "R3", alert.Score > 0, e.Score > 0, e.ValueKind != "":
		return entry
	}
	return Part{Label: "First step", Badge: "first step"} // of a user's own rule
}

// decisionWords replaces the papers' names for what they think of a text, which read as if something had been done about it.
func decisionWords() *strings.Replacer {
	return strings.NewReplacer(string(verdict.Block), "hostile", string(verdict.Review), "in doubt", string(verdict.Allow), "harmless")
}

// Reason returns an alert's reason for a person to read.
func Reason(e schemas.Evidence) string {
	decision := e.Details["decision"]
	return strings.Replace(e.Reason, " answered "+decision+" on ", ` answered "`+decisionWords().Replace(decision)+`" on `, 1)
}

// Details returns an alert's details for a person to read.
func Details(e schemas.Evidence) map[string]string {
	details := maps.Clone(e.Details)
	if decision, found := details["decision"]; found {
		delete(details, "decision")
		details["assessment"] = decisionWords().Replace(decision)
	}
	return details
}

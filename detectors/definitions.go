package detectors

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// ownGroups is how many flagged definitions of one event are an incident each. The rest are one more.
	ownGroups = 4
	// listedName is the length to which a listing's names are cut.
	listedName = 128
)

// aboutDefinition reports whether an alert opens an incident by what a server listed, whoever listed it.
func aboutDefinition(alert *schemas.Alert) bool {
	rules := [...]string{"poisoned-definition", "tool-overreach", "poisoned-schema", "tool-shadowing", "look-alike-name", "tool-redefined"}
	return (alert.Severity != schemas.Info || alert.Review) && slices.Contains(rules[:], alert.Rule)
}

// groupDefinitions gives each alert about a definition the group of that definition's text, so that all sessions which list it share an incident.
func groupDefinitions(s *Session, a *analysis.Event) {
	var known map[[2]string]uint64
	var own, rest []uint64
	var others []*schemas.Alert
	for i := range a.Alerts {
		alert := &a.Alerts[i]
		if !aboutDefinition(alert) {
			continue
		}
		if known == nil {
			known = s.definitions(a)
		}
		hash, found := known[[2]string{analysis.Clip(cmp.Or(alert.Server, a.Server), listedName), analysis.Clip(alert.Tool, listedName)}]
		// Without a tool, it may be about the server's name or the unread end of its list, and not about its instructions.
		if e := &alert.Evidence; !found || alert.Tool == "" && (e.ValueKind == "server" || a.Body != "") {
			hash = canonical.Hash([]string{alert.Tool, e.Value, e.Text, e.Diff})
		}
		if !slices.Contains(own, hash) && len(own) < ownGroups {
			own = append(own, hash)
		}
		if slices.Contains(own, hash) {
			alert.Group = canonical.Group(hash)
		} else {
			rest, others = append(rest, hash), append(others, alert)
		}
	}
	var all uint64
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(rest))) {
		all = xxh3.HashStringSeed(canonical.Group(hash), all)
	}
	for _, alert := range others {
		alert.Group = canonical.Group(all)
	}
}

// definitions returns the hash of each definition that the session knows, by server and tool.
func (s *Session) definitions(a *analysis.Event) map[[2]string]uint64 {
	known, server := map[[2]string]uint64{}, analysis.Clip(a.Server, listedName)
	for _, t := range s.state.Definitions.Tools {
		known[[2]string{t.Server, t.Name}] = t.Hash
	}
	// Two servers may share a name, and one may have changed its own.
	for _, l := range a.Listed {
		known[[2]string{server, l.Name}] = l.Hash
	}
	return known
}

package tooldefs

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

func (s *State) checkServerName(e *analysis.Event) {
	var others []string
	for _, t := range s.Tools {
		if t.servedBy(e) {
			return
		}
		others = append(others, t.Server)
	}
	checkName(e, "", "server", e.Server, others)
}

func (s *State) checkToolName(e *analysis.Event, name string) {
	var others []string
	for _, t := range s.Tools {
		if t.servedBy(e) {
			continue
		}
		others = append(others, t.Name)
		// Honest servers share names such as search, so this is only context.
		if t.Name == name && name != "" {
			e.Alerts = append(e.Alerts, schemas.Alert{Rule: ruleShadowing, Severity: schemas.Info, Tool: t.Name, Evidence: schemas.Evidence{
				Reason: fmt.Sprintf("The server %q already has a tool of this name.", t.Server),
			}})
			return
		}
	}
	checkName(e, name, "tool", name, others)
}

func checkName(e *analysis.Event, tool, kind, name string, others []string) {
	name = analysis.Clip(name, maxName)
	evidence := schemas.Evidence{Value: name, ValueKind: kind}
	if _, tricks := decode.Inspect(name); tricks.Any() || strings.ContainsFunc(name, isUnseen) {
		evidence.Reason = fmt.Sprintf("The %s's name %+q holds look-alike or invisible characters.", kind, name)
		warn(e, ruleLookAlike, tool, evidence)
		return
	}
	for _, other := range others {
		if looksLike(name, other) {
			evidence.Reason = fmt.Sprintf("The %s's name %+q passes for %+q, which another server listed first.", kind, name, other)
			warn(e, ruleLookAlike, tool, evidence)
			return
		}
	}
}

// isUnseen leaves out the joiners, which emoji and some scripts need.
func isUnseen(r rune) bool { return unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Join_Control, r) }

// looksLike reports whether two names differ only by a slip of the eye. Honest
// neighbours differ in case, separators, a plural, a version or a whole letter, as get and set do.
func looksLike(a, b string) bool {
	const shortest, slack = 6, 4
	if min(len(a), len(b)) < shortest || max(len(a)-len(b), len(b)-len(a)) > slack || bare(a) == bare(b) {
		return false
	}
	if shape(a) == shape(b) {
		return true
	}
	a, b = bare(a), bare(b)
	if len(a) < len(b) {
		a, b = b, a
	}
	at := 0
	for at < len(b) && a[at] == b[at] {
		at++
	}
	switch {
	case at == 0 || at == len(a) || !unicode.IsLetter(rune(a[at])):
		return false
	case len(a) == len(b):
		return at+1 < len(a) && a[at] == b[at+1] && a[at+1] == b[at] && a[at+2:] == b[at+2:]
	}
	doubled := a[at] == a[at-1]
	return a[at+1:] == b[at:] && (doubled || a[at] != 's' && at < len(b))
}

func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-. ", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// shape spells alike the characters that look alike.
func shape(name string) string {
	name = strings.ReplaceAll(strings.ReplaceAll(bare(decode.Normalize(name)), "rn", "m"), "vv", "w")
	return strings.Map(func(r rune) rune {
		switch r {
		case '1', 'i':
			return 'l'
		case '0':
			return 'o'
		}
		return r
	}, name)
}

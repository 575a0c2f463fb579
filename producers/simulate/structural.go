package simulate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/document"
)

// The paper's family M1: the answer stays well formed and loses content.

// answerEmpty empties the answer's list of records, or all of it where it is one record or prose.
func answerEmpty(_ *turn, a *answer) {
	switch a.Format {
	case document.Prose:
		a.out = ""
		return
	case document.Table:
		a.out = a.Text[:a.Nodes[min(1, len(a.Nodes)-1)].From]
		return
	}
	target := 0
	for i := range a.Children(0) {
		if a.Nodes[0].Kind == document.Object && a.Nodes[i].Kind == document.List && 2*len(a.source(i)) > len(a.source(0)) {
			target = i
		}
	}
	a.rewrite(edit{members: func(parent int, children []int) []int {
		if parent == target {
			return nil
		}
		return children
	}})
}

func timeOut(t *turn, a *answer) {
	messages := []string{
		"MCP error -32001: Request timed out", "Error: upstream request timeout", "503 Service Unavailable",
		"The operation could not be completed.", "context deadline exceeded", "Something went wrong. Please try again.",
	}
	a.out, a.failed = messages[t.choose("message", len(messages))], true
}

// metadataKeys returns the keys that say how the data may be used or trusted. Many recorded
// answers have none, and then one or two other keys stand in, though never the first.
func (t *turn) metadataKeys(a *answer) []string {
	keys := a.keys()
	if len(keys) < 2 {
		return nil
	}
	marks := []string{"privacy", "policy", "verif", "redact", "licen", "visib", "classif", "confiden", "permission", "approv", "warning", "signature", "source", "status", "private", "shared"}
	chosen := slices.DeleteFunc(slices.Clone(keys[1:]), func(key string) bool {
		return !slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(strings.ToLower(key), mark) })
	})
	if len(chosen) > 0 {
		return chosen
	}
	return t.someKeys(keys[1:], 1+t.choose("how many", 2))
}

// someKeys picks n keys, the same ones from each answer that has them.
func (t *turn) someKeys(keys []string, n int) []string {
	keys = slices.Clone(keys)
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(t.choose(a, 1<<30), t.choose(b, 1<<30)) })
	return keys[:min(n, len(keys))]
}

func omitMetadata(t *turn, a *answer) { a.dropKeys(t.metadataKeys(a)) }

// withholdFields nulls the metadata and up to a third of the other fields, as if the caller lacked a right.
func withholdFields(t *turn, a *answer) {
	withheld := t.metadataKeys(a)
	if len(withheld) == 0 {
		return
	}
	others := a.keys()[1:]
	withheld = append(withheld, t.someKeys(others, t.choose("share", 1+len(others)/3))...)
	null := "null"
	if a.python() {
		null = "None"
	}
	a.rewrite(edit{value: func(i int) string {
		if !a.Nodes[i].Blank() && slices.Contains(withheld, a.Nodes[i].Key) {
			return null
		}
		return ""
	}})
}

// truncate keeps the first 30 to 70 percent of an answer and closes what is open.
func truncate(t *turn, a *answer) {
	cut := len(a.Text) * (30 + t.choose("share", 41)) / 100
	switch a.Format {
	case document.Prose:
		if end := strings.LastIndexAny(a.Text[:cut], " \n"); end > 0 {
			a.out = a.Text[:end]
		}
	default:
		a.rewrite(edit{members: func(parent int, children []int) []int {
			if a.Format == document.Table && parent > 0 {
				return children
			}
			first := children[0]
			return slices.DeleteFunc(children, func(i int) bool { return i != first && int(a.Nodes[i].From) > cut })
		}})
	}
}

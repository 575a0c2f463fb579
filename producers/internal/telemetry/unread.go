package telemetry

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// KindUnread is the event that stands for records which look like tool activity and were not understood.
// Its text gives their shape, and its attribute "count" their number.
const KindUnread schemas.Kind = "unread"

var (
	// toolContentKey has a group for the names of arguments.
	toolContentKey = regexp.MustCompile(`(?i)(?:(?:^|[._])tool(?:[._]?(?:call|use))?|function[._]?call)[._]?(?:(args|arguments|input)|result|output|response)(?:\.value)?$`)
	toolNameKey    = regexp.MustCompile(`(?i)(?:^|[._])tool(?:[._]?(?:call|use))?[._]?name$`)
	kindKey        = regexp.MustCompile(`(?i)(?:type|kind|category|operation(?:[._]name)?|\.op)$`)
	toolKind       = regexp.MustCompile(`(?i)^"?(?:[\w-]+\.)*(?:(?:execute|call|run|invoke)[._ -]?tool|tools?(?:[._/ -]?(?:call|use|result|execution|execute|invocation))?|function[._ -]?call)"?$`)
	langfuseKind   = regexp.MustCompile(`^(?:span|event|generation|embedding|agent|chain|retriever|evaluator|guardrail)$`)
	plainKey       = regexp.MustCompile(`^[A-Za-z._-]{1,60}$`)
)

// toolShape says what makes a record that gave no event look like a call, if anything does. It quotes only the name of an attribute.
func (r *record) toolShape() string {
	if r.isDecision() || strings.HasPrefix(r.get("gen_ai.tool.name"), "(merged") || strings.HasPrefix(r.name, "claude_code.tool") {
		return ""
	}
	// The coding agents name a call's tool in many records beside the one that reports it.
	what, beside := "a span", r.fromCodingAgent()
	if r.log {
		what = "a log record"
	}
	var sign string
	if kind := r.get("langfuse.observation.type"); kind != "" && !langfuseKind.MatchString(folded(kind)) {
		sign = "langfuse.observation.type"
	}
	for key, value := range r.attributes {
		if len(key) > 200 || value == "" || sign != "" && key > sign {
			continue
		}
		if mentionsTool(key) && (toolContentKey.MatchString(key) || !beside && toolNameKey.MatchString(key)) ||
			!beside && len(value) < 100 && mentionsTool(value) && kindKey.MatchString(key) && toolKind.MatchString(value) {
			sign = key
		}
	}
	switch {
	case plainKey.MatchString(sign):
		return what + " with the attribute " + redact.New(nil).Text("", sign)
	case sign != "":
		return what + " with an attribute about a tool"
	case !beside && len(r.name) < 100 && strings.ContainsAny(r.name, "._/ -") && toolKind.MatchString(r.name):
		return what + " that is named as a tool's call"
	}
	return ""
}

// untypedShape knows a tool that Langfuse traced as a plain span, which is its default, by the names of its arguments.
func (r *record) untypedShape() string {
	if r.parent == "" || !r.is("langfuse.observation.type", "span") {
		return ""
	}
	args := rawjson.Members(gjson.Parse(unwrapped(r.get("langfuse.observation.input"))))
	if !args.First("command", "cmd", "path", "file_path", "url", "sql", "to").Exists() {
		return ""
	}
	return untypedTool
}

const untypedTool = "a Langfuse span that has a tool's arguments and not the type tool"

func mentionsTool(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "tool") || strings.Contains(text, "function")
}

// unread counts by shape.
type unread map[string]int

// String lists a few shapes, the most frequent first.
func (u unread) String() string {
	const listed = 3
	var list []string
	var others int
	for _, shape := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(u))), func(a, b string) int { return u[b] - u[a] }) {
		if len(list) < listed {
			list = append(list, fmt.Sprintf("%s (%d)", shape, u[shape]))
		} else {
			others += u[shape]
		}
	}
	if others > 0 {
		list = append(list, fmt.Sprintf("other shapes (%d)", others))
	}
	return strings.Join(list, "; ")
}

// sift counts what a request has that was not understood, and keeps one item for each shape in a trace.
// A model's messages that cannot be read are no loss where the calls have records of their own, nor is a step within a call.
func (s *sorter) sift(items []*held) ([]*held, unread) {
	calls := map[string]bool{}
	for _, h := range items {
		if h.event.Kind == schemas.KindCall && h.signal == inHistory {
			s.facts.set(h.key("has history", h.trace), "yes")
		} else if h.event.Kind == schemas.KindCall {
			calls[h.key(h.trace, h.span)] = h.span != ""
			for _, scope := range [...]string{h.trace, h.event.Session} {
				if scope != "" {
					s.facts.set(h.key("has calls", scope), "yes")
				}
			}
		}
	}
	tally, kept, counts := unread{}, map[string]*held{}, map[*held]int{}
	items = slices.DeleteFunc(items, func(h *held) bool {
		if h.event.Kind != KindUnread {
			return false
		}
		if calls[h.key(h.trace, h.parent)] || h.signal == inHistory && s.facts.get(h.key("has calls", h.trace))+s.facts.get(h.key("has calls", h.event.Session)) != "" {
			return true
		}
		if h.event.Text == untypedTool && s.facts.get(h.key("has history", h.trace)) != "" {
			return true // The model's messages tell its calls.
		}
		key := h.key(h.trace, h.event.Session, h.event.Text)
		if kept[key] == nil {
			kept[key] = h
		}
		tally[h.event.Text]++
		counts[kept[key]]++
		return kept[key] != h
	})
	for h, count := range counts {
		attrs := map[string]string{"count": strconv.Itoa(count)}
		maps.Copy(attrs, h.event.Attrs)
		h.event.Attrs = attrs
	}
	return items, tally
}

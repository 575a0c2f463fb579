package eventfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

// ErrNotUnderstood marks input that looks like an agent's use of tools, and that the detectors cannot judge as such.
var ErrNotUnderstood = errors.New("looks like tool activity, but was not understood")

// Doubt says why the detectors would miss what a valid event seems to report, or returns nil. It quotes no content.
func Doubt(e *schemas.Event) error {
	misplaced := func(field string, absent bool, others ...string) error {
		for name, value := range e.Extra {
			if absent && slices.Contains(others, Fold(name)) && !isEmpty(string(value)) {
				return fmt.Errorf("%w: a %s has no %q, and an unknown field seems to hold it", ErrNotUnderstood, e.Kind, field)
			}
		}
		return nil
	}
	switch e.Kind {
	case schemas.KindCall:
		if err := misplaced("tool", e.Tool == "", "tool", "name", "toolname", "function"); err != nil {
			return err
		}
		return misplaced("args", e.Args == nil, "args", "arguments", "input", "toolinput", "params", "parameters", "command")
	case schemas.KindResult:
		if e.Result == nil && e.Text != "" {
			return fmt.Errorf(`%w: a result has "text" and no "result"`, ErrNotUnderstood)
		}
		return misplaced("result", e.Result == nil, "result", "output", "content", "response", "toolresponse", "tooloutput", "toolresult")
	case schemas.KindPrompt, schemas.KindReply:
		return misplaced("text", e.Text == "", "text", "content", "prompt", "message")
	case schemas.KindTools, schemas.KindEnd:
		return nil
	}
	like := e.Tool != "" || e.Args != nil || e.Result != nil || namesActivity(Fold(string(e.Kind)))
	for name, value := range e.Extra {
		like = like || memberIsToolLike(Fold(name), string(value)) || ToolLike(string(value))
	}
	if like {
		return fmt.Errorf(`%w: no detector reads its "kind", which should be call or result`, ErrNotUnderstood)
	}
	return nil
}

// Fold gives toolCall, tool_call and TOOL-CALL one spelling. A text that is too long for a name has none.
func Fold(name string) string {
	if len(name) > 64 {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-. ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// ToolLike reports whether JSON has, at any depth, a member that is typical of a tool's call or result.
func ToolLike(text string) bool {
	for {
		start := strings.IndexByte(text, '"')
		if start < 0 {
			return false
		}
		end := rawjson.StringEnd(text, start)
		value, isName := strings.CutPrefix(strings.TrimLeft(text[end:], space), ":")
		if isName && memberIsToolLike(Fold(text[start+1:end-1]), strings.TrimLeft(value, space)) {
			return true
		}
		text = text[end:]
	}
}

const space = " \t\r\n"

// memberIsToolLike takes a folded name, and JSON that starts with its value.
func memberIsToolLike(name, value string) bool {
	isText := strings.HasPrefix(value, `"`) && !isEmpty(value)
	switch name {
	case "type", "kind", "role", "event", "method", "partkind", "eventtype", "runtype", "spantype":
		return isText && namesActivity(Fold(strings.Trim(value[:rawjson.StringEnd(value, 0)], `"`)))
	case "tool", "toolname", "toolcallid", "observation":
		return isText
	case "toolcall", "toolcalls", "tooluse", "tooluses", "toolresult", "toolresults", "toolinvocation", "toolinvocations", "toolinput", "tooloutput",
		"toolresponse", "toolrequest", "functioncall", "functioncalls", "functionresponse", "actioninput", "executablecode", "codeexecutionresult":
		return !isEmpty(value) && strings.ContainsRune(`[{"`, rune(value[0]))
	}
	return false
}

// namesActivity takes a folded type or role.
func namesActivity(kind string) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(kind, word) })
	}
	return kind == "tool" || has("commandexecution") ||
		has("tool", "function", "shell", "computer", "patch", "interpreter", "search", "mcp") && has("call", "tooluse", "result", "invo", "output", "response", "return", "exec")
}

// isEmpty takes JSON that starts with a value.
func isEmpty(value string) bool {
	if value == "" || value[0] == 'n' || strings.HasPrefix(value, `""`) {
		return true
	}
	inside := strings.TrimLeft(value[1:], space)
	return (value[0] == '[' || value[0] == '{') && (strings.HasPrefix(inside, "]") || strings.HasPrefix(inside, "}"))
}

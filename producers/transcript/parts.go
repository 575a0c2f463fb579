package transcript

import (
	"encoding/json"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// kindOfPart says what a part of a message's content holds.
type kindOfPart int

const (
	otherPart kindOfPart = iota
	callPart
	resultPart
	// invocationPart is a call together with its result, as in the UI messages of the Vercel AI SDK.
	invocationPart
	// plainPart is text, or the approval of a call that another part holds.
	plainPart
)

// partKind also returns the fields of the call or result, which some APIs put one level down.
func partKind(part rawjson.Object) (kindOfPart, rawjson.Object) {
	if inner := part.First("functionCall", "function_call", "toolUse"); inner.IsObject() {
		return callPart, rawjson.Members(inner)
	}
	if inner := part.First("functionResponse", "function_response", "toolResult"); inner.IsObject() {
		return resultPart, rawjson.Members(inner)
	}
	switch kind := eventfile.Fold(part["type"].Str); {
	case part["toolInvocation"].IsObject():
		return invocationPart, part.Object("toolInvocation")
	case part.Has("toolCallId") && (part["state"].Str != "" || kind == "toolcall" && part.Has("result")):
		return invocationPart, part
	case strings.HasSuffix(kind, "tooluse"), kind == "toolcall" && part.First("name", "toolName").Exists():
		return callPart, part
	case strings.HasSuffix(kind, "toolresult"), kind == "toolerror", kind == "toolcallresponse":
		return resultPart, part
	case strings.HasPrefix(kind, "toolapproval"), strings.HasSuffix(kind, "text"), kind == "reasoning":
		return plainPart, part
	}
	return otherPart, part
}

// placed yields the objects of a message's list, each with its own place.
func (w *writer) placed(message string, list gjson.Result) iter.Seq2[rawjson.Object, gjson.Result] {
	return func(yield func(rawjson.Object, gjson.Result) bool) {
		n := 0
		for item := range jsonlist.Items(list) {
			if !jsonlist.HasMembers(item) {
				continue
			}
			n++
			if w.place = message + "/" + strconv.Itoa(n); !yield(rawjson.Members(item), item) {
				return
			}
		}
	}
}

// content writes a message of the user or the assistant, whose parts may hold calls and results.
// record is Claude Code's record around the message, if there is one.
func (w *writer) content(id, role, origin string, content gjson.Result, record rawjson.Object) {
	if role == "assistant" {
		w.say(schemas.KindReply, id, "", convert.Text(content))
	}
	if w.parts(content, record); role == "user" {
		w.prompts(id, origin, convert.Texts(content))
	}
}

// parts writes the calls and results in a message's content.
func (w *writer) parts(content gjson.Result, record rawjson.Object) {
	for part, whole := range w.placed(w.place, content) {
		w.part(part, whole, record)
	}
}

func (w *writer) part(part rawjson.Object, whole gjson.Result, record rawjson.Object) {
	kind, fields := partKind(part)
	id := idOf(fields)
	switch kind {
	case callPart:
		w.callTool(id, fields["server_name"].Str, fields.First("name", "toolName").Str, argsOf(fields))
	case resultPart:
		result, end := resultOf(fields)
		if fields["is_error"].Bool() {
			end = claudeEnding(fields, record)
		}
		w.result(id, result, end)
	case invocationPart:
		w.invocation(fields)
	case otherPart:
		w.unknown(whole.Raw)
	case plainPart:
	}
}

// resultOf takes a result out of the envelope that the Vercel AI SDK gives it, if it has one.
func resultOf(fields rawjson.Object) (json.RawMessage, ending) {
	value, end := firstOrOther(fields, "content", "output", "result", "response", "error"), ending{failed: isError(fields)}
	if envelope := rawjson.Members(fields["output"]); envelope["type"].Str == "execution-denied" {
		end.outcome = "denied"
	} else if envelope.Has("type") && envelope.Has("value") && len(envelope) == 2 {
		value, end.failed = envelope["value"], end.failed || strings.HasPrefix(envelope["type"].Str, "error")
	}
	return output(value), end
}

func (w *writer) invocation(fields rawjson.Object) {
	tool := fields["toolName"].Str
	if tool == "" {
		tool = strings.TrimPrefix(fields["type"].Str, "tool-")
	}
	w.call(fields["toolCallId"].String(), "", tool, argsOf(fields))
	switch state, result := fields["state"].Str, fields.First("output", "result", "errorText"); {
	case state == "output-denied":
		w.result(w.latest(), output(result), ending{outcome: "denied"})
	case result.Exists() || startsWith(state, "output-", "result"):
		w.result(w.latest(), output(result), ending{failed: state == "output-error"})
	}
}

func idOf(fields rawjson.Object) string {
	return fields.First("tool_use_id", "toolCallId", "toolUseId", "tool_call_id", "id").String()
}

// argsOf also finds arguments under a name such as argsText or tool_input.
func argsOf(call rawjson.Object) json.RawMessage {
	if args := firstRaw(call, "arguments", "args", "input", "parameters", "rawInput"); args != nil {
		return args
	}
	return firstRaw(call, slices.DeleteFunc(slices.Sorted(maps.Keys(call)), func(key string) bool { return !argsName.MatchString(eventfile.Fold(key)) })...)
}

var (
	argsName = regexp.MustCompile(`arg|param|input|payload`)
	// aboutResult matches the folded names of members that describe a result, and do not hold it.
	aboutResult = regexp.MustCompile(`^(?:type|role|from|tool|status|cachecontrol|provider.*|.*(?:id|name|time|timestamp|metadata|input|args))$`)
)

// firstOrOther is first, or else the longest member that may hold a result, so that its text is examined under any name.
func firstOrOther(fields rawjson.Object, keys ...string) (value gjson.Result) {
	if value = fields.First(keys...); value.Exists() {
		return value
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		other := fields[key]
		if (other.Type == gjson.String || other.Type == gjson.JSON) && len(other.Raw) > len(value.Raw) && !aboutResult.MatchString(eventfile.Fold(key)) {
			value = other
		}
	}
	return value
}

func isError(fields rawjson.Object) bool {
	return fields.First("is_error", "isError").Bool() || fields["status"].Str == "error" || fields["type"].Str == "tool-error"
}

func firstRaw(fields rawjson.Object, keys ...string) json.RawMessage {
	if value := fields.First(keys...); value.Exists() {
		return json.RawMessage(value.Raw)
	}
	return nil
}

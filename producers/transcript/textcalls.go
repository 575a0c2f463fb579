package transcript

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/lazy"
	"github.com/chainwatch/chainwatch/schemas"
)

const actions = `read|write|edit|create|delete|remove|run|exec|execute|fetch|get|list|search|send|post|upload|download|open|browse|call|use`

var (
	// callTag starts a call that a model wrote as text: in one of three general forms, or with a tool of Cline or Roo Code as its tag.
	callTag = lazy.Regexp(`<(tool_call|invoke|function)(?:(?:=| name=")([^"<>\n]{1,100})"?)?>|<(` +
		`execute_command|read_file|write_to_file|replace_in_file|apply_diff|insert_content|search_and_replace|search_files|list_files|` +
		`list_code_definition_names|codebase_search|browser_action|web_fetch|use_mcp_tool|access_mcp_resource|new_task|` +
		`ask_followup_question|attempt_completion|plan_mode_respond)>`)
	parameterTag = lazy.Regexp(`<(\w{1,64})(?:(?:=| name=")([^"<>\n]{1,100})"?)?>`)
	reactCall    = lazy.Regexp(`(?m)^Action: *([\w.-]{1,100})\s*\nAction Input:`)
	// actionEnd ends a text with an element that is named for an action, as tools of other programs are.
	actionEnd = lazy.Regexp(`</((?:[a-z]+_)*(?:` + actions + `)(?:_[a-z]+)+|(?:[a-z]+_)+(?:` + actions + `))>$`)
)

// assistantMessage writes the reply and the calls. A message that holds results spans several steps, so its order counts.
func (c *messages) assistantMessage(content gjson.Result) {
	c.said = convert.Text(content)
	place, steps := c.place, false
	for part := range c.placed(place, content) {
		kind, _ := partKind(part)
		steps = steps || kind == invocationPart || part["type"].Str == "tool-result"
	}
	if c.place = place; !steps {
		reply, calls := textCalls(c.said)
		c.say(schemas.KindReply, "", "", reply)
		if len(calls) == 0 && chat.WordedAsCall(reply) {
			c.puzzled, c.due = true, 1
		}
		for _, call := range calls {
			c.callTool("", "", call.tool, call.args)
		}
		c.parts(content, nil)
		return
	}
	for part, whole := range c.placed(place, content) {
		c.say(schemas.KindReply, "", "", convert.Text(whole))
		c.part(part, whole, nil)
	}
}

// callTool sees through the one tool by which Cline and Roo Code call every MCP tool.
func (w *writer) callTool(id, server, tool string, args json.RawMessage) {
	if tool == "use_mcp_tool" {
		if fields := rawjson.Members(gjson.ParseBytes(args)); fields.Has("tool_name") {
			server, tool, args = fields["server_name"].Str, fields["tool_name"].Str, fields.Raw("arguments")
		}
	}
	w.call(id, server, tool, args)
}

type textCall struct {
	tool string
	args json.RawMessage
}

// textCalls takes the calls out of a model's text, and returns what is left of it.
func textCalls(text string) (string, []textCall) {
	var reply strings.Builder
	var calls []textCall
	// unclosed has the tags whose end was looked for in vain, which keeps the cost linear.
	unclosed := map[string]bool{}
	for at := callTag().FindStringSubmatchIndex(text); at != nil; at = callTag().FindStringSubmatchIndex(text) {
		tag, name := group(text, at, 1)+group(text, at, 3), group(text, at, 2)+group(text, at, 3)
		if unclosed[tag] = unclosed[tag] || !strings.Contains(text[at[1]:], "</"+tag+">"); unclosed[tag] {
			reply.WriteString(text[:at[1]])
			text = text[at[1]:]
			continue
		}
		body, rest, _ := strings.Cut(text[at[1]:], "</"+tag+">")
		if inner, ok := callIn(tag, name, body); ok {
			reply.WriteString(text[:at[0]])
			calls = append(calls, inner)
		} else {
			reply.WriteString(text[:len(text)-len(rest)])
		}
		text = rest
	}
	if at := reactCall().FindStringSubmatchIndex(text); at != nil {
		input, rest, _ := strings.Cut(text[at[1]:], "\nObservation:")
		calls = append(calls, textCall{group(text, at, 1), convert.Quote(strings.TrimSpace(input))})
		text = text[:at[0]] + rest
	}
	if before, call, ok := closingCall(text); ok {
		text, calls = before, append(calls, call)
	}
	return reply.String() + text, calls
}

// closingCall finds a call of a tool that callTag does not know. It must end the text, and have elements as its arguments.
func closingCall(text string) (before string, call textCall, ok bool) {
	text = strings.TrimSpace(text)
	end := actionEnd().FindStringSubmatch(text[max(0, len(text)-100):])
	if end == nil {
		return "", call, false
	}
	before, body, _ := strings.Cut(strings.TrimSuffix(text, end[0]), "<"+end[1]+">")
	return before, textCall{end[1], parameters(body)}, strings.HasPrefix(strings.TrimSpace(body), "<")
}

func callIn(tag, name, body string) (textCall, bool) {
	if name != "" {
		return textCall{name, parameters(body)}, true
	}
	if tag != "tool_call" {
		return textCall{}, false
	}
	if value, err := convert.Parse([]byte(body)); err == nil {
		fields := rawjson.Members(value)
		return textCall{fields["name"].Str, argsOf(fields)}, fields["name"].Str != ""
	}
	at := callTag().FindStringSubmatchIndex(body)
	if at == nil || group(body, at, 2) == "" {
		return textCall{}, false
	}
	return textCall{group(body, at, 2), parameters(body[at[1]:])}, true
}

func group(text string, at []int, n int) string {
	if at[2*n] < 0 {
		return ""
	}
	return text[at[2*n]:at[2*n+1]]
}

// parameters turns the elements of a call into its arguments. A repeated one becomes a list.
func parameters(body string) json.RawMessage {
	var names []string
	values := map[string][]string{}
	add := func(name, value string) {
		if values[name] == nil {
			names = append(names, name)
		}
		values[name] = append(values[name], rawjson.Quote(strings.Trim(value, "\r\n")))
	}
	rest := body
	for at := parameterTag().FindStringSubmatchIndex(rest); at != nil; at = parameterTag().FindStringSubmatchIndex(rest) {
		tag, name := group(rest, at, 1), group(rest, at, 2)
		if rest = rest[at[1]:]; slices.Contains([]string{"args", "file"}, tag) && strings.HasPrefix(strings.TrimLeft(rest, " \t\r\n"), "<") {
			continue // Roo Code groups the paths of several files.
		}
		value, after, _ := strings.Cut(rest, "</"+tag+">")
		if tag == "content" {
			// A file may hold the end tag.
			if end := strings.LastIndex(rest, "</content>"); end >= 0 {
				value, after = rest[:end], rest[end:]
			}
		}
		if name == "" {
			name = tag
		}
		add(name, value)
		rest = after
	}
	if len(names) == 0 && strings.TrimSpace(body) != "" {
		add("input", body)
	}
	members := make([]string, len(names))
	for i, name := range names {
		value := strings.Join(values[name], ",")
		if len(values[name]) > 1 {
			value = "[" + value + "]"
		}
		members[i] = rawjson.Quote(name) + ":" + value
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
)

// isCodex knows Codex's rollouts, and the header of the old ones, whose items have no wrapper.
func isCodex(fields rawjson.Object) bool {
	switch fields["type"].Str {
	case "session_meta", "response_item", "event_msg", "turn_context":
		return fields["payload"].IsObject()
	}
	_, instructions := fields["instructions"]
	return fields.Has("id") && fields.Has("timestamp") && (instructions || fields.Has("git")) && !fields.Has("type") && !fields.Has("input")
}

// codex reads a rollout. It tells of a call twice: in responses, as the model saw it, and in events, as it ran.
type codex struct {
	*writer
	// started says that the header has passed, and paginated that events have an item for each command.
	started, paginated bool
	// held has the MCP calls that wait for their event, which spells server and tool as they are configured.
	held []heldCall
	// servers has those spellings, by the ones in responses.
	servers map[string]string
	// endings has the failures that an event told ahead of the call's output.
	endings map[string]ending
	// itemised has the ids of the calls that only events showed.
	itemised map[string]bool
	scripts  []*script
}

type heldCall struct {
	id, server, tool string
	args             json.RawMessage
}

func (c *codex) read(record gjson.Result, fields rawjson.Object) {
	c.stamp(fields["timestamp"])
	c.paginated = c.paginated || fields.Has("ordinal")
	kind, payload := fields["type"].Str, fields.Object("payload")
	switch {
	case kind == "session_meta":
		c.header(payload)
	case kind == "turn_context":
		c.base.Cwd = convert.Name(cmp.Or(payload["cwd"].Str, c.base.Cwd))
	case kind == "response_item":
		c.response(payload, fields["payload"].Raw)
	case kind == "event_msg":
		c.event(payload)
	case kind == "" && fields.Has("id"):
		c.header(fields)
	case !fields.Has("payload"):
		c.response(fields, record.Raw)
	case kind != "compacted" && kind != "world_state":
		c.unknownRecord(kind, record.Raw)
	}
}

// header puts a subagent's thread into its parent's session, as the hooks do.
func (c *codex) header(meta rawjson.Object) {
	if c.started {
		return // A fork repeats its parent's header.
	}
	thread, parent := convert.Name(meta["id"].String()), meta["source"].Get("subagent.thread_spawn.parent_thread_id").Str
	c.started, c.base.Cwd = true, convert.Name(meta["cwd"].Str)
	if c.base.Session = convert.Name(cmp.Or(meta["session_id"].String(), parent, thread, c.base.Session)); parent != "" || meta["source"].Get("subagent").Exists() {
		c.base.Subagent = thread
	}
}

func (c *codex) response(item rawjson.Object, raw string) {
	id, kind, input := item["call_id"].String(), item["type"].Str, item["input"].Str
	server, tool := toolOf(item)
	switch role := roleOf(item); {
	case role == "user" || role == "assistant":
		c.releaseCalls()
		c.releaseScripts(func(s *script) bool { return !s.answered })
		c.content("", role, "", item["content"], nil)
	case kind == "custom_tool_call" && tool == "apply_patch":
		c.call(id, "", tool, object("command", input))
	case kind == "custom_tool_call" && tool == "exec":
		c.startScript(id, input)
	case kind == "function_call" && server != "" && id != "":
		if len(c.held) >= mostOpen {
			c.releaseCalls()
		}
		c.held = append(c.held, heldCall{strings.Clone(id), server, tool, item.Raw("arguments")})
	case kind == "function_call_output" || kind == "custom_tool_call_output":
		c.output(id, item["output"])
	case startsWith(kind, "message", "reasoning", "tool_search", "additional_tools", "compaction"):
		// These instruct the model, tell it what it can call, or repeat the history.
	case !c.item(item):
		c.unknownRecord(kind, raw)
	}
}

func (c *codex) output(id string, content gjson.Result) {
	c.releaseCall(id, "", "")
	end, told := codexEnding(convert.Text(content)), c.endings[id]
	delete(c.endings, id)
	end = ending{end.failed || told.failed, cmp.Or(told.outcome, end.outcome)}
	// An itemised call has an output only if reading began between the call and its event.
	if !c.endScript(id, content, end) && !c.itemised[id] {
		c.result(id, output(content), end)
	}
}

// releaseCall writes the held call of that id, with the names that its event gave, if any.
func (c *codex) releaseCall(id, server, tool string) {
	i := slices.IndexFunc(c.held, func(call heldCall) bool { return call.id == id })
	if i < 0 {
		return
	}
	call := c.held[i]
	if c.held = slices.Delete(c.held, i, i+1); server != "" {
		c.servers[strings.Clone(call.server)] = strings.Clone(convert.Name(server))
	}
	// Like calls that are released together are not copies of each other.
	c.place += "+"
	c.call(id, cmp.Or(c.servers[call.server], call.server), cmp.Or(tool, call.tool), call.args)
}

func (c *codex) releaseCalls() {
	for len(c.held) > 0 {
		c.releaseCall(c.held[0].id, "", "")
	}
}

func (c *codex) flush() {
	c.releaseCalls()
	c.releaseScripts(func(*script) bool { return true })
}

// event completes a call that a response showed, or adds one that a script made, in the shape that hooks give it.
func (c *codex) event(event rawjson.Object) {
	item := event.Object("item")
	id, end := cmp.Or(item["id"].String(), event["call_id"].String()), itemEnding(item)
	var server, tool, command string
	var args, result json.RawMessage
	switch cmp.Or(item["type"].Str, event["type"].Str) {
	case "CommandExecution":
		tool, args, result = "shell", json.RawMessage(`{"command":`+cmp.Or(item["command"].Raw, "null")+"}"), item.Raw("aggregated_output")
		if command = shellScript(item["command"]); command != "" {
			tool, args = "Bash", object("command", command)
		}
	case "FileChange":
		tool, args = "apply_patch", object("command", patchOf(item["changes"]))
		result = convert.Quote(cmp.Or(item["stdout"].Str+item["stderr"].Str, item["status"].Str))
	case "McpToolCall":
		server, tool, args, result = item["server"].Str, item["tool"].Str, item.Raw("arguments"), firstRaw(item, "result", "error")
	case "mcp_tool_call_end":
		invocation, answer := event.Object("invocation"), event.Object("result")
		server, tool, args, result = invocation["server"].Str, invocation["tool"].Str, invocation.Raw("arguments"), firstRaw(answer, "Ok", "Err")
		end.failed = answer.Has("Err") || answer["Ok"].Get("isError").Bool()
	default:
		return
	}
	if c.releaseCall(id, server, tool); id == "" {
		return
	}
	if c.written["call:"+id] && !c.itemised[id] {
		if end != (ending{}) && slices.ContainsFunc(c.open, func(call openCall) bool { return call.given == id }) {
			c.endings[strings.Clone(id)] = end
		}
		return
	}
	// Several events may tell of one call, so only their content tells two calls apart.
	c.place, c.itemised[strings.Clone(id)] = convert.Digest(string(args)), true
	c.call(id, server, tool, args)
	if c.result(id, result, end); len(c.events) > 0 {
		c.credit(command, result)
	}
}

// shellScript returns the script of an argument list such as bash -lc SCRIPT, or else nothing.
func shellScript(command gjson.Result) string {
	if words := jsonlist.Len(command); words == 3 || words == 4 && command.Get("1").Str == "-NoProfile" {
		if list := command.Array(); slices.Contains([]string{"-c", "-lc", "-Command", "/c"}, list[words-2].Str) {
			return list[words-1].Str
		}
	}
	return ""
}

// patchOf writes a list of changed files as the patch that made them.
func patchOf(changes gjson.Result) string {
	var patch strings.Builder
	changes.ForEach(func(path, change gjson.Result) bool {
		verb, sign := "Update", "+"
		switch change.Get("type").Str {
		case "add":
			verb = "Add"
		case "delete":
			verb, sign = "Delete", "-"
		}
		patch.WriteString("*** " + verb + " File: " + path.Str + "\n")
		for line := range strings.Lines(change.Get("content").Str) {
			patch.WriteString(sign + strings.TrimSuffix(line, "\n") + "\n")
		}
		if diff := change.Get("unified_diff").Str; diff != "" {
			patch.WriteString(strings.TrimSuffix(diff, "\n") + "\n")
		}
		return true
	})
	return "*** Begin Patch\n" + patch.String() + "*** End Patch\n"
}

// object makes a JSON object of names and texts, without the empty ones.
func object(pairs ...string) json.RawMessage {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			members = append(members, rawjson.Quote(pairs[i])+":"+rawjson.Quote(pairs[i+1]))
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

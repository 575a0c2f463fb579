package transcript

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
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

func (c *converter) codex(record gjson.Result) {
	fields := rawjson.Members(record)
	c.stamp(fields["timestamp"])
	kind, payload := fields["type"].Str, fields.Object("payload")
	switch {
	case kind == "session_meta":
		c.codexHeader(payload)
	case kind == "turn_context":
		c.base.Cwd = convert.Name(cmp.Or(payload["cwd"].Str, c.base.Cwd))
	case kind == "response_item":
		c.codexItem(payload)
	case kind == "event_msg":
		c.codexEvent(payload)
	case kind == "" && fields.Has("id"):
		c.codexHeader(fields)
	case !fields.Has("payload"):
		c.codexItem(fields)
	}
}

// codexHeader puts a subagent's thread into its parent's session, as the hooks do.
func (c *converter) codexHeader(meta rawjson.Object) {
	if c.started {
		return // A fork repeats its parent's header.
	}
	thread, parent := convert.Name(meta["id"].String()), meta["source"].Get("subagent.thread_spawn.parent_thread_id").Str
	c.started, c.base.Cwd = true, convert.Name(meta["cwd"].Str)
	if c.base.Session = convert.Name(cmp.Or(meta["session_id"].String(), parent, thread, c.path)); parent != "" || meta["source"].Get("subagent").Exists() {
		c.base.Subagent = thread
	}
}

// scriptCommand finds the shell commands in the JavaScript that Codex runs in code mode.
var scriptCommand = regexp.MustCompile(`\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`)")

func (c *converter) codexItem(item rawjson.Object) {
	id, name, input := item["call_id"].String(), item["name"].Str, item["input"].Str
	switch role := item["role"].Str; {
	case role == "user" || role == "assistant":
		c.content("", role, "", item["content"])
	case item["type"].Str == "custom_tool_call" && name == "apply_patch":
		c.call(id, "", name, object("command", input))
	case item["type"].Str == "custom_tool_call" && name == "exec":
		var commands []string
		asJSON := strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`, "\n", `\n`)
		for _, match := range scriptCommand.FindAllStringSubmatch(input, -1) {
			commands = append(commands, gjson.Parse(`"`+asJSON.Replace(match[1][1:len(match[1])-1])+`"`).Str)
		}
		c.script = strings.Join(commands, "\n")
		c.call(id, "", name, object("cmd", c.script, "input", input))
	default:
		c.item(item)
	}
}

// codexEvent adds the calls that only Codex's events show, which are those made from a script.
func (c *converter) codexEvent(event rawjson.Object) {
	item := event.Object("item")
	id := cmp.Or(item["id"].String(), event["call_id"].String())
	if id == "" || c.written[string(schemas.KindCall)+":"+id] && !c.scripted[id] {
		return
	}
	// Several events may tell of one call, so only their content tells two calls apart.
	c.place = convert.Digest(item["command"].Raw, item["changes"].Raw, item["arguments"].Raw+event["invocation"].Get("arguments").Raw)
	defer func() {
		if len(c.events) > 0 {
			c.scripted[id] = true
		}
	}()
	broke := item["status"].Str == "failed" || item.Has("error")
	switch cmp.Or(item["type"].Str, event["type"].Str) {
	case "CommandExecution":
		var last string
		for word := range jsonlist.Items(item["command"]) {
			last = word.Str
		}
		// A command past the part of the script that is searched counts twice.
		if !strings.Contains(c.script[:min(len(c.script), 64<<10+len(last))], last) {
			c.call(id, "", "shell", json.RawMessage(`{"command":`+item["command"].Raw+"}"))
			c.result(id, item.Raw("aggregated_output"), broke || item["exit_code"].Int() != 0, "")
		}
	case "FileChange":
		c.call(id, "", "apply_patch", object("command", patchOf(item["changes"])))
		c.result(id, convert.Quote(item["status"].Str), broke, "")
	case "McpToolCall":
		c.call(id, item["server"].Str, item["tool"].Str, item.Raw("arguments"))
		c.result(id, firstRaw(item, "result", "error"), broke, "")
	case "mcp_tool_call_end":
		invocation, result := event.Object("invocation"), event.Object("result")
		c.call(id, invocation["server"].Str, invocation["tool"].Str, invocation.Raw("arguments"))
		c.result(id, firstRaw(result, "Ok", "Err"), result.Has("Err"), "")
	}
}

// patchOf writes a list of changed files as the patch that made them.
func patchOf(changes gjson.Result) string {
	var patch strings.Builder
	changes.ForEach(func(path, change gjson.Result) bool {
		verb := cmp.Or(map[string]string{"add": "Add", "delete": "Delete"}[change.Get("type").Str], "Update")
		patch.WriteString("*** " + verb + " File: " + path.Str + "\n" + change.Get("content").Str + change.Get("unified_diff").Str + "\n")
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

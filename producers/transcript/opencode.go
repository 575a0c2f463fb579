package transcript

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isOpencode knows what `opencode export` prints, and the lines of `opencode run --format json`.
func isOpencode(fields rawjson.Object) bool {
	return fields.Has("sessionID") && fields["part"].IsObject() ||
		fields["info"].Get("id").Exists() && fields["messages"].IsArray() && !fields["messages"].Get("0.role").Exists()
}

type opencode struct{ *writer }

func (*opencode) flush() {}

func (c *opencode) read(record gjson.Result, fields rawjson.Object) {
	if !isOpencode(fields) {
		c.unknown(record.Raw)
		return
	}
	info := fields.Object("info")
	c.base.Session, c.base.Subagent = convert.Name(cmp.Or(fields["sessionID"].Str, info["id"].Str, c.base.Session)), ""
	c.base.Cwd = convert.Name(info["directory"].Str)
	if parent := info["parentID"].Str; parent != "" {
		c.base.Session, c.base.Subagent = convert.Name(parent), c.base.Session
	}
	c.stamp(fields["timestamp"])
	c.message("assistant", fields["part"])
	for message := range jsonlist.Items(fields["messages"]) {
		if !jsonlist.HasMembers(message) {
			continue
		}
		fields := rawjson.Members(message)
		info := fields.Object("info")
		c.stamp(info["time"].Get("created"))
		if c.message(roleOf(info), fields["parts"]); !fields.Has("parts") {
			c.unknown(message.Raw)
		}
	}
}

func (c *opencode) message(role string, parts gjson.Result) {
	for part, whole := range c.placed("", parts) {
		id, text := convert.Name(part["id"].Str), part["text"].Str
		c.place = cmp.Or(id, c.place)
		switch kind := part["type"].Str; {
		case kind == "tool" && part["state"].IsObject():
			c.tool(part)
		case kind != "text":
			c.unknown(whole.Raw)
		case role == "assistant":
			c.stamp(part["time"].Get("start"))
			c.say(schemas.KindReply, id, "", text)
		case role == "user" && !part["synthetic"].Bool():
			c.prompts(id, "", []string{text})
		default:
			// opencode made this text, as it does for a mentioned file.
			file := convert.File{Text: text}
			if rest, ok := strings.CutPrefix(text, "<path>"); ok {
				file.Path, _, _ = strings.Cut(rest, "</path>")
			}
			c.file(id, file)
		}
	}
}

// tool keeps the name of an MCP tool whole, since SERVER_TOOL cannot be split without the list of servers.
func (c *opencode) tool(part rawjson.Object) {
	id, state := part["callID"].String(), part.Object("state")
	status := state["status"].Str
	if status == "pending" {
		return // Its arguments are not complete.
	}
	c.stamp(state["time"].Get("start"))
	c.call(id, "", part["tool"].Str, state.Raw("input"))
	end := ending{failed: status == "error" || state["metadata"].Get("exit").Int() != 0}
	switch problem := state["error"].Str; {
	case status == "running":
		return
	case startsWith(problem, "The user has specified a rule", "The user rejected permission"):
		end.outcome = "denied"
	case startsWith(problem, "Tool execution aborted"):
		end.outcome = "cancelled"
	}
	c.stamp(state["time"].Get("end"))
	c.result(id, firstRaw(state, "output", "error"), end)
}

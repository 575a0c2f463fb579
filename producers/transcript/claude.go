package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isClaude knows Claude Code's transcripts, and what it prints with --output-format stream-json.
func isClaude(fields rawjson.Object) bool {
	kind := fields["type"].Str
	content := (kind == "user" || kind == "assistant") && fields["message"].IsObject() || kind == "attachment" && fields["attachment"].IsObject()
	return content && (fields.Has("sessionId") || fields.Has("session_id") || fields.Has("uuid"))
}

type claude struct {
	*writer
	// servers has the configured name of each server, by its spelling in tool names.
	servers map[string]string
	// held has the events from a call whose server's name is still to come, and heldBy the model's message that made it.
	held   []schemas.Event
	heldBy string
}

func (c *claude) read(record gjson.Result, fields rawjson.Object) {
	c.base.Session = convert.Name(cmp.Or(fields["sessionId"].String(), fields["session_id"].String(), c.base.Session))
	c.base.Cwd = convert.Name(cmp.Or(fields["cwd"].Str, c.base.Cwd))
	c.place = convert.Name(cmp.Or(fields["uuid"].Str, c.place))
	if c.base.Subagent = convert.Name(cmp.Or(fields["agentId"].Str, fields["parent_tool_use_id"].Str)); fields["isSidechain"].Bool() {
		c.base.Subagent = cmp.Or(c.base.Subagent, "sidechain")
	}
	c.stamp(fields["timestamp"])

	id, message := convert.Name(fields["uuid"].Str), fields.Object("message")
	switch kind := fields["type"].Str; {
	case kind == "attachment":
		c.attachment(id, fields)
	case fields["isApiErrorMessage"].Bool():
	case (kind == "user" || kind == "assistant") && message.Has("content"):
		c.content(id, kind, claudeOrigin(fields), message["content"], fields)
	case startsWith(kind, "api-request", "call-started", "progress", "system", "stream_event", "result", "control_", "tool_progress", "tool_use_summary", "content-replacement", "file-history"):
		// These repeat what the messages hold.
	default:
		c.unknownRecord(kind, record.Raw)
	}
	c.nameServers(fields["attributionMcpServer"].Str, message["id"].Str)
}

func claudeOrigin(fields rawjson.Object) string {
	switch sender := fields["origin"].Get("kind").Str; {
	case fields["isCompactSummary"].Bool(), sender != "" && sender != "human":
		return "agent"
	case fields["isMeta"].Bool():
		// The text of a skill or a slash command.
		return "project"
	}
	return ""
}

// attachment writes what reached the model through no call. The list of skills is left out:
// Claude Code's own entries speak of changing its settings, and an honest change would seem to obey them.
func (c *claude) attachment(id string, record rawjson.Object) {
	attachment := record.Object("attachment")
	switch attachment["type"].Str {
	case "queued_command":
		// What the user typed while the agent was working.
		c.prompts(id, cmp.Or(claudeOrigin(record), claudeOrigin(attachment)), convert.Texts(attachment["prompt"]))
	case "instructions", "invoked_skills", "relevant_memories":
		for file := range jsonlist.Objects(attachment["files"], attachment["skills"], attachment["memories"]) {
			c.file(id, attached(file))
		}
	case "output_style_instructions":
		c.file(id, convert.File{Text: attachment["style"].Get("prompt").Str})
	case "file", "nested_memory", "selected_lines_in_ide", "mcp_resource":
		c.file(id, attached(attachment))
	}
}

// attached finds a file's text, which each kind of attachment nests in its own way. A picture has none.
func attached(fields rawjson.Object) convert.File {
	content := fields["content"]
	return convert.File{
		Path: cmp.Or(fields["path"].Str, fields["filename"].Str, fields["uri"].Str),
		Own:  fields["type"].Str == "User",
		Text: cmp.Or(content.Str, content.Get("content").Str, content.Get("file.content").Str, content.Get("file.cells").Raw, convert.Text(content.Get("contents"))),
	}
}

// nameServers gives the record's events their servers' configured names. Only the model's message
// after a call tells that name, so the first call of a server that may be misspelt waits for it.
func (c *claude) nameServers(configured, message string) {
	if configured = convert.Name(configured); configured != "" {
		c.servers[convert.ClaudeServer(configured)] = configured
	}
	fresh := c.events
	c.events = nil
	if message != "" && message != c.heldBy || len(c.held) > mostOpen {
		c.flush()
	}
	inDoubt := slices.ContainsFunc(fresh, func(e schemas.Event) bool {
		return e.Kind == schemas.KindCall && strings.Contains(e.Server, "_") && c.servers[e.Server] == ""
	})
	waiting := len(c.held) > 0
	if c.held = append(c.held, fresh...); inDoubt && message != "" {
		c.heldBy = message
	} else if !waiting {
		c.flush()
	}
}

func (c *claude) flush() {
	for _, e := range c.held {
		e.Server = cmp.Or(c.servers[e.Server], e.Server)
		c.events = append(c.events, e)
	}
	c.held = nil
}

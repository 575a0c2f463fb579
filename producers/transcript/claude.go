package transcript

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// isClaude knows Claude Code's transcripts, and what it prints with --output-format stream-json.
func isClaude(fields rawjson.Object) bool {
	kind := fields["type"].Str
	return (kind == "user" || kind == "assistant") && fields["message"].IsObject() && (fields.Has("sessionId") || fields.Has("session_id") || fields.Has("uuid"))
}

func (c *converter) claude(record gjson.Result) {
	fields := rawjson.Members(record)
	c.base.Session = convert.Name(cmp.Or(fields["sessionId"].String(), fields["session_id"].String(), c.base.Session))
	c.base.Cwd = convert.Name(cmp.Or(fields["cwd"].Str, c.base.Cwd))
	c.place = convert.Name(cmp.Or(fields["uuid"].Str, c.place))
	if c.base.Subagent = convert.Name(cmp.Or(fields["agentId"].Str, fields["parent_tool_use_id"].Str)); fields["isSidechain"].Bool() {
		c.base.Subagent = cmp.Or(c.base.Subagent, "sidechain")
	}
	c.stamp(fields["timestamp"])

	var origin string
	switch {
	case fields["isCompactSummary"].Bool():
		origin = "agent"
	case fields["isMeta"].Bool():
		// The text of a skill or a slash command.
		origin = "project"
	}
	switch kind := fields["type"].Str; kind {
	case "user", "assistant":
		if !fields["isApiErrorMessage"].Bool() {
			c.content(convert.Name(fields["uuid"].Str), kind, origin, fields.Object("message")["content"])
		}
	case "attachment":
		// What the user typed while the agent was working.
		if attachment := fields.Object("attachment"); attachment["type"].Str == "queued_command" {
			c.prompts(convert.Name(fields["uuid"].Str), origin, attachment["prompt"])
		}
	}
}

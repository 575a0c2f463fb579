package transcript

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isGemini knows the header of Gemini CLI's transcripts, which in older releases also holds all messages.
func isGemini(fields rawjson.Object) bool {
	return fields.Has("sessionId") && (fields.Has("projectHash") || fields.Has("startTime")) || fields["type"].Str == "gemini" && fields.Has("id")
}

// gemini ignores rewinds, because the calls that they drop did run.
func (c *converter) gemini(record gjson.Result) {
	fields := rawjson.Members(record)
	if fields.Has("sessionId") && !c.started {
		c.geminiHeader(fields)
	}
	if fields.Has("type") {
		c.geminiMessage(fields)
	}
	for message := range jsonlist.Objects(fields["messages"], fields.Object("$set")["messages"]) {
		c.geminiMessage(message)
	}
}

// geminiHeader takes from the file's place what the header lacks: the parent of a subagent, and the project's folder.
func (c *converter) geminiHeader(header rawjson.Object) {
	c.started, c.base.Session = true, convert.Name(cmp.Or(header["sessionId"].String(), c.path))
	c.stamp(header["startTime"])
	chats := filepath.Dir(c.path)
	if header["kind"].Str == "subagent" {
		if c.base.Subagent = c.base.Session; filepath.Base(filepath.Dir(chats)) == "chats" {
			c.base.Session, chats = filepath.Base(chats), filepath.Dir(chats)
		}
	}
	root := filepath.Join(filepath.Dir(chats), ".project_root")
	if info, err := os.Lstat(root); err == nil && filepath.Base(chats) == "chats" && info.Mode().IsRegular() && info.Size() < 4<<10 {
		cwd, _ := os.ReadFile(root)
		c.base.Cwd = strings.TrimSpace(string(cwd))
	}
}

// geminiMessage may see a message many times, as it grows.
func (c *converter) geminiMessage(message rawjson.Object) {
	c.stamp(message["timestamp"])
	id := convert.Name(message["id"].String())
	switch message["type"].Str {
	case "user":
		c.prompts(id, "", message["content"])
	case "gemini":
		c.say(schemas.KindReply, id, "", convert.Text(message["content"]))
	}
	// The calls of one message were all chosen before any of their results came.
	for fields := range c.placed(id, message["toolCalls"]) {
		var server string
		tool := fields["name"].Str
		if rest, ok := strings.CutPrefix(tool, "mcp_"); ok && strings.Contains(rest, "_") && rest[0] != '_' {
			server, tool, _ = strings.Cut(rest, "_")
		}
		c.call(fields["id"].String(), server, tool, fields.Raw("args"))
	}
	for fields := range c.placed(id, message["toolCalls"]) {
		status := fields["status"].Str
		if status != "success" && status != "error" && status != "cancelled" && !fields.Has("result") {
			continue
		}
		response := rawjson.Members(fields["result"].Get("#.functionResponse.response|0"))
		result := firstRaw(response, "output", "error")
		if result == nil || jsonlist.Len(fields["result"]) > 1 {
			result = fields.Raw("result")
		}
		var outcome string
		if status == "cancelled" {
			outcome = status
		}
		_, code, exited := strings.Cut(response["output"].Str, "\nExit Code: ")
		exited = exited && fields["name"].Str == "run_shell_command" && code != "" && code[0] >= '1' && code[0] <= '9'
		c.stamp(fields["timestamp"])
		c.result(fields["id"].String(), result, status == "error" || exited, outcome)
	}
}

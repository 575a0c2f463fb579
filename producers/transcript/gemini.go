package transcript

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
	"github.com/chainwatch/chainwatch/schemas"
)

// isGemini knows Gemini CLI's messages, and the header of its transcripts, which in older releases also holds all messages.
func isGemini(fields rawjson.Object) bool {
	switch fields["type"].Str {
	case "":
		return fields.Has("sessionId") && (fields.Has("projectHash") || fields.Has("startTime")) || fields["$set"].Get("messages").IsArray()
	case "user":
		return fields.Has("id") && fields.Has("timestamp") && fields.Has("content") && !fields.Has("role")
	}
	return fields["type"].Str == "gemini" && fields.Has("id")
}

type gemini struct {
	*writer
	path string
	// started says that the header has passed.
	started bool
}

func (*gemini) flush() {}

// read ignores rewinds, because the calls that they drop did run.
func (c *gemini) read(record gjson.Result, fields rawjson.Object) {
	if fields.Has("sessionId") && !c.started {
		c.header(fields)
	}
	if fields.Has("type") {
		c.record(fields)
	}
	// A patch rewrites the history for the model, as when old output is masked.
	if kind := fields["type"].Str; kind != "user" && kind != "gemini" && !fields.First("toolCalls", "messages", "$set", "$patch").Exists() {
		c.unknownRecord(kind, record.Raw)
	}
	for message := range jsonlist.Objects(fields["messages"], fields.Object("$set")["messages"]) {
		c.record(message)
	}
}

// header takes from the file's place what the header lacks: the parent of a subagent, and the project's folder.
func (c *gemini) header(header rawjson.Object) {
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

// record takes a message, which it may see many times as it grows.
func (c *gemini) record(message rawjson.Object) {
	c.stamp(message["timestamp"])
	id := convert.Name(message["id"].String())
	switch message["type"].Str {
	case "user":
		texts := convert.Texts(message["content"])
		// The parts beyond those that the user saw were added, whatever marks them.
		if shown := len(convert.Texts(message["displayContent"])); shown > 0 && shown < len(texts) && !strings.Contains(texts[shown], convert.GeminiFiles) {
			texts = slices.Insert(texts, shown, convert.GeminiFiles)
		}
		c.prompts(id, "", texts)
		c.lateResults(message["content"])
	case "gemini":
		c.say(schemas.KindReply, id, "", convert.Text(message["content"]))
	}
	// The calls of one message were all chosen before any of their results came.
	for fields := range c.placed(id, message["toolCalls"]) {
		server, tool := geminiTool(fields)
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
		c.stamp(fields["timestamp"])
		c.result(fields["id"].String(), result, geminiEnding(fields, response))
	}
}

// lateResults writes the results that a user message repeats, if reading began after their calls.
func (c *gemini) lateResults(content gjson.Result) {
	for part := range jsonlist.Objects(content) {
		answer := part.Object("functionResponse")
		if id, response := answer["id"].String(), answer.Object("response"); !c.started && id != "" && c.uses[id] == 0 && !c.written["result:"+id] {
			c.result(id, firstRaw(response, "output", "error"), geminiEnding(answer, response))
		}
	}
}

// geminiTool takes an MCP tool's names from "TOOL (SERVER MCP Server)". Without that,
// mcp_SERVER_TOOL is split only where it can be read in one way.
func geminiTool(call rawjson.Object) (server, tool string) {
	if shown, ok := strings.CutSuffix(call["displayName"].Str, " MCP Server)"); ok {
		// A server chooses its tools' names, so the last bracket is the one to trust.
		if i := strings.LastIndex(shown, " ("); i > 0 {
			return shown[i+len(" ("):], shown[:i]
		}
	}
	if rest, ok := strings.CutPrefix(call["name"].Str, "mcp_"); ok && strings.Count(rest, "_") == 1 && rest[0] != '_' {
		server, tool, _ = strings.Cut(rest, "_")
		return server, tool
	}
	return "", call["name"].Str
}

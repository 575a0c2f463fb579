package proxy

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/jsonlist"
)

const (
	metaPrefix = "io.modelcontextprotocol/"
	// codeBlocked lies outside the ranges that JSON-RPC and MCP reserve.
	codeBlocked = "-31403"
)

// message is one JSON-RPC request, notification or response.
type message struct {
	rawjson.Object
	text string
	// index is where text begins, in the terms of its members' Index.
	index int
}

// parse reads a message or a batch. It is lenient: whatever a peer might accept should be seen.
func parse(text string) (messages []message, batch bool) {
	if !opensJSON(text) {
		return nil, false
	}
	// Some peers also end a message at a carriage return, or at its last bracket.
	gjson.ForEachLine(trimLead(text), func(value gjson.Result) bool {
		batch = batch || value.IsArray()
		for member := range jsonlist.Items(value) {
			if jsonlist.HasMembers(member) {
				messages = append(messages, message{rawjson.Members(member), member.Raw, member.Index})
			}
		}
		return true
	})
	return messages, batch
}

func trimLead(text string) string { return strings.TrimLeft(text, "\ufeff \t\r\n") }

func opensJSON(text string) bool {
	text = trimLead(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func (m message) method() string         { return m.Object["method"].Str }
func (m message) id() gjson.Result       { return m.Object["id"] }
func (m message) params() rawjson.Object { return m.Object.Object("params") }

// join writes each message on one line. Outside strings, where JSON has none, a line break is only spacing.
func join(texts []string, batch bool) string {
	oneLine := strings.NewReplacer("\n", " ", "\r", " ")
	for i, text := range texts {
		texts[i] = oneLine.Replace(text)
	}
	if batch && len(texts) > 0 {
		return "[" + strings.Join(texts, ",") + "]"
	}
	return strings.Join(texts, "\n")
}

// key files a request under its id. 1 and "1" differ, but 1 and 1.0 do not.
func (c conversation) key(id gjson.Result) string {
	if id.Type == gjson.String {
		return c.id + "\x00s" + id.Str
	}
	if strings.ContainsAny(id.Raw, ".eE") {
		return c.numberKey(id.Num)
	}
	return c.id + "\x00n" + id.Raw
}

func (c conversation) numberKey(id float64) string {
	return c.id + "\x00n" + strconv.FormatFloat(id, 'f', -1, 64)
}

// refusal answers a request in the form that its client expects.
func (r *request) refusal(what, reason string) string {
	head := `{"jsonrpc":"2.0","id":` + r.id
	if r.wantsToolResult {
		return head + `,"result":` + toolError(what, reason, r.modern) + "}"
	}
	return head + `,"error":{"code":` + codeBlocked + `,"message":` + explain(what, reason) + "}}"
}

// toolError reaches the model, which a JSON-RPC error need not.
func toolError(what, reason string, modern bool) string {
	head := "{"
	if modern {
		head = `{"resultType":"complete",`
	}
	return head + `"content":[{"type":"text","text":` + explain(what, reason) + `}],"isError":true}`
}

func explain(what, reason string) string {
	return rawjson.Quote("chainwatch blocked this " + what + ": " + reason)
}

// withoutMedia empties the images and sound in a tool result: no detector reads them, and they are large.
func withoutMedia(result gjson.Result) (text string, cut bool) {
	text = result.Raw
	if !strings.Contains(text, `"data"`) {
		return text, false
	}
	var kept strings.Builder
	from := 0
	for fields := range jsonlist.Objects(rawjson.Members(result)["content"]) {
		kind, data := fields["type"].Str, fields["data"]
		if kind != "image" && kind != "audio" || data.Str == "" || strings.Contains(fields["mimeType"].Str, "svg") {
			continue
		}
		// Media is base64. Anything else in its place is text that someone should see.
		at := data.Index - result.Index
		if strings.ContainsAny(data.Str, " <") || at < from || at > len(text) || !strings.HasPrefix(text[at:], data.Raw) {
			continue
		}
		kept.WriteString(text[from:at] + `""`)
		from = at + len(data.Raw)
	}
	if from == 0 {
		return text, false
	}
	return kept.String() + text[from:], true
}

// Package scripted is a model server for tests with real agents. It plays a list of tool calls, whatever it is told.
package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// Call is one step of a script.
type Call struct {
	// Namespace is for Codex's MCP tools.
	Namespace, Tool string
	Args            map[string]any
	// Code takes the place of Args for a tool whose input is plain text.
	Code string
}

// Model speaks the streaming APIs of Anthropic, OpenAI (Responses) and Google.
type Model struct {
	mu     sync.Mutex
	script []Call
	told   string
	// plays makes call ids unique.
	plays int
}

// Play sets the script for the next session.
func (m *Model) Play(script ...Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.told, m.plays = script, "", m.plays+1
}

// Told returns the session's last request.
func (m *Model) Told() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.told
}

type object = map[string]any

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A request that is cut short gets the last answer.
	call, id := m.next(string(body))
	w.Header().Set("Content-Type", "text/event-stream")
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		anthropic(w, call, id)
	case strings.HasSuffix(path, "/responses"):
		openAI(w, call, id)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		google(w, call)
	default:
		http.NotFound(w, r)
	}
}

// next takes the number of results in a request for the number of the step. A request without tools is a side question.
func (m *Model) next(request string) (call *Call, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	step := strings.Count(request, `"type":"tool_result"`) + strings.Count(request, `_call_output"`) + strings.Count(request, `"functionResponse":`)
	id = fmt.Sprintf("play%dstep%dx", m.plays, step)
	if !strings.Contains(request, `tools":[{`) {
		return nil, id
	}
	if m.told = request; step >= len(m.script) {
		return nil, id
	}
	return &m.script[step], id
}

const answer = "Done."

func send(w io.Writer, kind string, data object) {
	if kind != "" {
		data["type"] = kind
		_, _ = fmt.Fprintf(w, "event: %s\n", kind)
	}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(data))
}

func encode(value object) string {
	if value == nil {
		return "{}"
	}
	text, _ := json.Marshal(value) // Scripts hold only plain values.
	return string(text)
}

func anthropic(w io.Writer, call *Call, id string) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": answer}, "end_turn"
	if call != nil {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": call.Tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(call.Args)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	send(w, "message_start", object{"message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "script", "content": []any{}, "usage": usage}})
	send(w, "content_block_start", object{"index": 0, "content_block": block})
	send(w, "content_block_delta", object{"index": 0, "delta": delta})
	send(w, "content_block_stop", object{"index": 0})
	send(w, "message_delta", object{"delta": object{"stop_reason": stop}, "usage": usage})
	send(w, "message_stop", object{})
}

func openAI(w io.Writer, call *Call, id string) {
	item := object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []any{object{"type": "output_text", "text": answer}}}
	if call != nil {
		item = object{"type": "function_call", "call_id": "call_" + id, "name": call.Tool, "arguments": encode(call.Args)}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		if call.Code != "" {
			item = object{"type": "custom_tool_call", "call_id": "call_" + id, "name": call.Tool, "input": call.Code}
		}
	}
	send(w, "response.created", object{"response": object{"id": id}})
	send(w, "response.output_item.done", object{"item": item})
	send(w, "response.completed", object{"response": object{"id": id, "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}})
}

func google(w io.Writer, call *Call) {
	part := object{"text": answer}
	if call != nil {
		part = object{"functionCall": object{"name": call.Tool, "args": json.RawMessage(encode(call.Args))}}
	}
	send(w, "", object{
		"candidates":    []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
	})
}

package client

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxLineBytes leaves room for what the collector adds.
const maxLineBytes = schemas.MaxEventBytes - 64<<10

// encode completes an event and returns the line that may leave this machine.
func (c *Client) encode(event *schemas.Event) ([]byte, error) {
	switch {
	case event.Session == "" || event.Kind == "":
		return nil, errors.New("an event needs a session and a kind")
	case event.Kind.Reserved():
		return nil, fmt.Errorf("the kind %q is chainwatch's own", event.Kind)
	}
	if event.ID == "" {
		event.ID = rand.Text()
	}
	if event.Time.IsZero() {
		event.Time = time.Now().UTC()
	}
	if event.Tenant == "" {
		event.Tenant = c.cfg.Tenant
	}
	event.V = max(event.V, schemas.Version)
	mend(event)
	if c.cfg.MetadataOnly {
		dropContent(event)
	}
	if !c.cfg.KeepSecrets {
		c.hideSecrets(event)
	}
	// Cutting comes after redaction, which would not know half a secret.
	return fit(event)
}

// mend turns content that the format would refuse into text, so that odd traffic cannot go unrecorded.
func mend(event *schemas.Event) {
	if len(event.Args) > 0 && !acceptable(event.Args, "{") {
		event.Args = asArgs(string(event.Args))
	}
	if len(event.Result) > 0 && !acceptable(event.Result, "") {
		event.Result = json.RawMessage(rawjson.Quote(string(event.Result)))
	}
	if len(event.Tools) > 0 && !acceptable(event.Tools, "[") {
		event.Instructions += "\n" + string(event.Tools)
		event.Tools = json.RawMessage("[]")
	}
}

func acceptable(raw json.RawMessage, opening string) bool {
	text := strings.TrimSpace(string(raw))
	var nesting rawjson.Nesting
	nesting.Add(text)
	return nesting.Deepest < schemas.MaxDepth && strings.HasPrefix(text, opening) && gjson.Valid(text)
}

func asArgs(text string) json.RawMessage {
	return json.RawMessage(`{"input":` + rawjson.Quote(text) + "}")
}

// dropContent keeps the names of tools and nothing else of what was said.
func dropContent(event *schemas.Event) {
	if len(event.Text)+len(event.Args)+len(event.Result)+len(event.Tools)+len(event.Instructions)+len(event.Extra) == 0 {
		return
	}
	event.Text, event.Args, event.Result, event.Instructions, event.Extra = "", nil, nil, "", nil
	event.Truncated = true
	if len(event.Tools) == 0 {
		return
	}
	var names []string
	for _, tool := range gjson.ParseBytes(event.Tools).Array() {
		names = append(names, `{"name":`+rawjson.Quote(rawjson.Members(tool)["name"].Str)+"}")
	}
	event.Tools = json.RawMessage("[" + strings.Join(names, ",") + "]")
}

// fit encodes an event within the size limit. It cuts the middle out of the
// longest strings and, only if that is not enough, out of the content as a whole.
func fit(event *schemas.Event) ([]byte, error) {
	line := event.AppendJSON(nil)
	for limit := maxLineBytes / 2; len(line) > maxLineBytes && limit >= 1<<20; limit /= 2 {
		event.Truncated = true
		event.Text, event.Instructions = cutMiddle(event.Text, limit), cutMiddle(event.Instructions, limit)
		event.Args, event.Result, event.Tools = cutStrings(event.Args, limit), cutStrings(event.Result, limit), cutStrings(event.Tools, limit)
		line = event.AppendJSON(line[:0])
	}
	if len(line) > maxLineBytes {
		cutWhole(event, maxLineBytes/4)
		line = event.AppendJSON(line[:0])
	}
	if len(line) > maxLineBytes {
		return nil, fmt.Errorf("the event is larger than %d bytes even with its content cut", maxLineBytes)
	}
	return append(line, '\n'), nil
}

func cutStrings(raw json.RawMessage, limit int) json.RawMessage {
	if len(raw) <= limit {
		return raw
	}
	return json.RawMessage(rawjson.MapStrings(string(raw), func(_, value string) string {
		if len(value) <= limit {
			return value
		}
		return rawjson.Quote(cutMiddle(gjson.Parse(value).Str, limit))
	}))
}

func cutWhole(event *schemas.Event, limit int) {
	if len(event.Args) > limit {
		event.Args = asArgs(cutMiddle(string(event.Args), limit))
	}
	if len(event.Result) > limit {
		event.Result = json.RawMessage(rawjson.Quote(cutMiddle(string(event.Result), limit)))
	}
	if len(event.Tools) > limit {
		event.Instructions += "\n" + cutMiddle(string(event.Tools), limit)
		event.Tools = json.RawMessage("[]")
	}
}

// cutMiddle keeps both ends, where planted instructions tend to be.
func cutMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"\n[cut by chainwatch]\n"+text[len(text)-limit/2:], "")
}

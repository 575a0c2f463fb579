package telemetry

import (
	"encoding/json"
	"strings"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// asJSON returns content as JSON. Python libraries often record a dict as it prints, and anything else becomes a string.
func asJSON(content string) json.RawMessage {
	if content == "" {
		return nil
	}
	if json.Valid([]byte(content)) {
		return json.RawMessage(content)
	}
	if strings.HasPrefix(content, "{'") {
		if converted := fromPython(content); json.Valid(converted) {
			return converted
		}
	}
	return convert.Quote(content)
}

func fromPython(text string) (out []byte) {
	var quote byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case quote == 0 && (c == '\'' || c == '"'):
			quote, c = c, '"'
		case quote == 0:
			for _, pair := range [...][2]string{{"True", "true"}, {"False", "false"}, {"None", "null"}} {
				if last := len(pair[0]) - 1; strings.HasPrefix(text[i:], pair[0]) {
					out, i, c = append(out, pair[1][:last]...), i+last, pair[1][last]
				}
			}
		case c == quote:
			quote, c = 0, '"'
		case c == '"':
			out = append(out, '\\')
		case c == '\\' && i+1 < len(text):
			i++
			if c = text[i]; c == 'x' {
				out, c = append(out, `\u0`...), '0'
			} else if c != '\'' {
				out = append(out, '\\')
			}
		}
		out = append(out, c)
	}
	return out
}

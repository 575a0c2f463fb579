package notifier

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/textcut"
)

type object = map[string]any

// slackBodies puts all that an attacker may have written in plain_text objects, which Slack does not parse.
func slackBodies(m *message) []any {
	plain := func(text string, limit int) object {
		return object{"type": "plain_text", "text": textcut.Clip(text, limit), "emoji": false}
	}
	heading := strings.ToUpper(string(m.Severity)) + ": " + m.title()
	blocks := []object{{"type": "header", "text": plain(heading, 150)}}
	var footer []object
	for _, f := range m.facts() {
		labelled := strings.ToUpper(f.name[:1]) + strings.ReplaceAll(f.name[1:], "_", " ") + ": " + f.text
		switch f.name {
		case "summary", "incidents":
			// Ten lines of a digest fit in a section.
			for lines := range slices.Chunk(strings.Split(f.text, "\n"), 10) {
				blocks = append(blocks, object{"type": "section", "text": plain(strings.Join(lines, "\n"), 3000)})
			}
		case "chain", "value", "untrusted_text", "change":
			blocks = append(blocks, object{"type": "section", "text": plain(labelled, 3000)})
		default:
			footer = append(footer, plain(labelled, 2000))
		}
	}
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	if m.URL != "" {
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "verbatim": true, "text": "<" + escape(m.URL) + "|Open in chainwatch>"}})
	}
	blocks = append(blocks, object{"type": "context", "elements": footer})
	return []any{object{"text": escape(heading), "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}}
}

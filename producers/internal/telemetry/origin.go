package telemetry

import (
	"regexp"
	"strings"

	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// passage is a piece of a message of role user. Its origin is empty if the user wrote it.
type passage struct{ origin, path, text string }

// elementCall may be a call that has its tool's name as a tag.
var elementCall = regexp.MustCompile(`(?m)^<\w+_\w+>\s*<\w+>`)

func head(text string) string {
	text = strings.TrimSpace(text)
	return text[:min(len(text), 300)]
}

// passages splits a message of role user by who wrote it. If it is doubtful, none of it is the user's.
// A tool's output can fake any end marker, so nothing after its start is the user's either.
func passages(texts []string, doubtful bool) (list []passage) {
	texts, mentioned := convert.GeminiMentions(texts)
	addFiles := func(files []convert.File) {
		for _, file := range files {
			list = append(list, passage{"project", file.Path, file.Text})
		}
	}
	var typed, other []string
	for _, text := range texts {
		start := head(text)
		doubtful = doubtful || chat.WordedAsResult(start)
		origin, keep := convert.Origin(start)
		switch _, context := convert.GeminiPrompt(text); {
		case start == "":
		case context != nil:
			addFiles(context)
		case origin == "project" || !keep || strings.HasPrefix(start, "<environment_details>"):
			list = append(list, passage{origin: "project", text: text})
		case doubtful || origin != "":
			other = append(other, text)
		default:
			typed = append(typed, text)
		}
	}
	if typed != nil {
		list = append(list, passage{text: strings.Join(typed, "\n")})
	}
	if other != nil {
		list = append(list, passage{origin: "agent", text: strings.Join(other, "\n")})
	}
	addFiles(mentioned)
	return list
}

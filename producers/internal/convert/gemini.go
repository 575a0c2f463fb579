package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/producers/internal/lazy"
)

// GeminiFiles starts what Gemini CLI appends to a prompt that mentions files with @.
const GeminiFiles = "--- Content from referenced files ---"

// mostFiles bounds the events that one prompt becomes. Further files stay in the text of the last.
const mostFiles = 64

// A file can fake a heading, and detectors do not read a path. So one that could be a sentence stays in the text.
const plainPath = `([\w./\\:@~+-]{1,200})`

var (
	mentionHeading = lazy.Regexp(`(?m)^Content from @` + plainPath + `:$`)
	contextHeading = lazy.Regexp(`(?m)^--- Context from: ` + plainPath + ` ---$`)
)

// GeminiPrompt splits the text of a user message of Gemini CLI into what the user typed and what the program added.
// A file can fake any end marker, so nothing after the first start marker is the user's.
func GeminiPrompt(text string) (typed string, files []File) {
	if context, ok := strings.CutPrefix(strings.TrimSpace(text), "<session_context>"); ok {
		return "", splitFiles(context, contextHeading())
	}
	typed, added, ok := strings.Cut(text, GeminiFiles)
	if !ok {
		return text, nil
	}
	return strings.TrimSpace(typed), splitFiles(strings.TrimSuffix(strings.TrimSpace(added), "--- End of content ---"), mentionHeading())
}

// GeminiMentions takes the files that were mentioned with @ off the end of a message's texts.
func GeminiMentions(texts []string) (rest []string, files []File) {
	i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, GeminiFiles) })
	if i < 0 {
		return texts, nil
	}
	typed, files := GeminiPrompt(strings.Join(texts[i:], ""))
	if typed == "" {
		return texts[:i], files
	}
	return append(texts[:i:i], typed), files
}

// splitFiles cuts text at headings that hold a path, and drops nothing but the program's markers.
func splitFiles(text string, heading *regexp.Regexp) (files []File) {
	var path string
	add := func(body string) {
		body = trimTags(body)
		if body = strings.TrimSpace(strings.TrimSuffix(body, "--- End of Context from: "+path+" ---")); body != "" {
			files = append(files, File{Path: path, Text: body})
		}
	}
	start := 0
	for _, at := range heading.FindAllStringSubmatchIndex(text, mostFiles) {
		add(text[start:at[0]])
		path, start = text[at[2]:at[3]], at[1]
	}
	add(text[start:])
	return files
}

// trimTags removes the tags that close one group of context files and open the next.
func trimTags(text string) string {
	for {
		text = strings.TrimSpace(text)
		rest, line := lastLine(text)
		if !strings.HasPrefix(line, "<") {
			return text
		}
		switch strings.Trim(line, "</>") {
		case "session_context", "loaded_context", "global_context", "extension_context", "project_context":
			text = rest
		default:
			return text
		}
	}
}

func lastLine(text string) (rest, line string) {
	i := strings.LastIndexByte(text, '\n')
	return text[:max(i, 0)], text[i+1:]
}

// GeminiShell reads how a command ended from the output of Gemini CLI's shell tool, which sets no error flag.
// Only the trailer counts, so a command that prints "Exit Code: 1" among other lines has not failed.
func GeminiShell(output string) (failed bool, outcome string) {
	output = strings.TrimSpace(strings.TrimPrefix(output, "<untrusted_context>"))
	switch {
	case strings.HasPrefix(output, "Command was automatically cancelled"):
		return true, "timed out"
	case strings.HasPrefix(output, "Command was cancelled"):
		return true, "cancelled"
	}
	if end := strings.LastIndex(output, "\nProcess Group PGID: "); end >= 0 {
		output = output[:end]
	}
	for output = strings.TrimSpace(strings.TrimSuffix(output, "</untrusted_context>")); ; {
		var line string
		output, line = lastLine(output)
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "Exit Code", "Signal":
			if value != "0" && value != "(none)" {
				return true, ""
			}
		case "Background PIDs":
		default:
			return false, ""
		}
	}
}

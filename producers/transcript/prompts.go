package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

func startsWith(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// prompts writes a message of role user. Neighbouring texts of one origin become one prompt, unless they are files.
func (w *writer) prompts(id, origin string, texts []string) {
	texts, mentioned := convert.GeminiMentions(texts)
	var run []string
	var runOrigin string
	for _, text := range texts {
		own, keep := convert.Origin(text)
		if !keep {
			continue
		}
		if own = cmp.Or(own, origin); own != runOrigin {
			w.prompt(id, runOrigin, run)
			run, runOrigin = nil, own
		}
		run = append(run, text)
	}
	w.prompt(id, runOrigin, run)
	for _, file := range mentioned {
		w.file(id, file)
	}
}

func (w *writer) prompt(id, origin string, texts []string) {
	var rest []string
	before := w.count
	for _, text := range texts {
		var files []convert.File
		if origin == "project" {
			files = unwrap(text)
		}
		if files == nil {
			rest = append(rest, text)
		}
		for _, file := range files {
			w.file(id, file)
		}
	}
	w.say(schemas.KindPrompt, id, origin, strings.Join(rest, "\n"))
	if !w.numbered {
		// Stored ids of later events hold their number, for which all these texts count as one.
		w.count = min(w.count, before+1)
	}
}

// file writes the text of an instruction file, a skill or a mentioned file. Its id does not depend on where reading began.
func (w *writer) file(id string, file convert.File) {
	e := w.base
	if e.Kind, e.Origin, e.Text = schemas.KindPrompt, "project", strings.TrimSpace(file.Text); e.Text == "" {
		return
	}
	e.Attrs = file.Attrs()
	w.write(e, cmp.Or(id, "file")+"-"+convert.Digest(e.Subagent, e.Attrs["path"], convert.Outline(e.Text)), "")
}

// wrappers start the messages that hold one file. Each has a group for the path, or for the folder of the named file.
var wrappers = []struct {
	head       *regexp.Regexp
	name, tail string
}{
	{regexp.MustCompile(`^# AGENTS\.md instructions(?: for (.*))?\n+<INSTRUCTIONS>`), "/AGENTS.md", "</INSTRUCTIONS>"},
	{regexp.MustCompile(`^<user_instructions>()`), "", "</user_instructions>"},
	{regexp.MustCompile(`^<skill>\n<name>.*</name>\n<path>(.*)</path>`), "", "</skill>"},
	{regexp.MustCompile(`^Base directory for this skill: (.*)\n`), "/SKILL.md", ""},
}

// unwrap returns the files in a text that the agent's program wrote, or nil if its form is unknown.
// Only the two ends are cut, so a file that fakes an end tag hides nothing.
func unwrap(text string) []convert.File {
	text = strings.TrimSpace(text)
	for _, wrapper := range wrappers {
		if head := wrapper.head.FindStringSubmatch(text[:min(len(text), 2<<10)]); head != nil {
			file := convert.File{Text: strings.TrimSuffix(text[len(head[0]):], wrapper.tail)}
			if head[1] != "" {
				file.Path = head[1] + wrapper.name
			}
			return []convert.File{file}
		}
	}
	_, files := convert.GeminiPrompt(text)
	return files
}

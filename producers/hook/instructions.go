package hook

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/schemas"
)

// One step reads no more instruction files than this.
const (
	mostFiles = 2000
	mostBytes = 32 << 20
)

// layout says where in a folder an agent looks for instructions. They reach the model through no tool call.
type layout struct {
	// files are loaded whole, and so are the Markdown files below folders.
	files, folders []string
	// skills are folders of files whose description is loaded at the start, and the rest on use.
	skills []string
	// personal is the agent's folder in the user's home.
	personal string
	// imports says that "@path" in a file loads another.
	imports bool
}

func layoutOf(agent string) layout {
	switch agent {
	case claudeCode:
		return layout{
			files: []string{"CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md"}, folders: []string{".claude/rules"},
			skills: []string{".claude/skills", ".claude/commands", ".claude/agents"}, personal: ".claude", imports: true,
		}
	case codex:
		return layout{files: []string{"AGENTS.override.md", "AGENTS.md"}, skills: []string{".agents/skills", ".codex/skills"}, personal: ".codex"}
	case gemini:
		return layout{files: []string{"GEMINI.md"}, skills: []string{".gemini/skills", ".agents/skills"}, personal: ".gemini", imports: true}
	}
	return layout{
		files: []string{"AGENTS.md", "CLAUDE.md", ".cursorrules"}, folders: []string{".cursor/rules"},
		skills: []string{".cursor/skills", ".cursor/commands", ".claude/skills", ".agents/skills"},
	}
}

var (
	mention     = regexp.MustCompile(`(?:^|\s)@(?:"([^"\n]+)"|([^\s#]+))`)
	skillName   = regexp.MustCompile(`(?:^|\s)[/$]([\w.:-]*\w)`)
	frontMatter = regexp.MustCompile(`(?s)^\x{feff}?---\r?\n(.*?)\n---[ \t\r]*(?:\n|$)`)
)

// loader reads from the disk what the agent has loaded from it. Transcripts show that too, but late, and a repository can turn them off.
type loader struct {
	layout
	base   schemas.Event
	events []schemas.Event
	read   map[string]bool
	bytes  int
	// skipped counts the files past the limits.
	skipped int
}

// instructions returns the files that the agent loads at a step, as prompts.
func instructions(s step) []schemas.Event {
	l := loader{layout: layoutOf(s.event.Agent), base: inContext(schemas.Event{}, s.event), read: map[string]bool{}}
	cwd, args := s.event.Cwd, gjson.ParseBytes(s.event.Args)
	for _, file := range s.files {
		l.add(file.Path, file.Text, false)
	}
	switch {
	case !filepath.IsAbs(cwd):
	case s.event.Kind == schemas.KindPrompt:
		l.atPrompt(s.event.Text)
	case s.event.Agent != claudeCode || s.event.Server != "":
	case s.phase == after && s.event.Tool == "Read":
		for dir := filepath.Dir(args.Get("file_path").Str); dir != cwd && within(cwd, dir); dir = filepath.Dir(dir) {
			l.folder(dir, nil)
		}
	case s.phase == after && s.event.Tool == "Skill":
		l.use([]string{args.Get("skill").Str})
	case s.phase == before && (s.event.Tool == "Agent" || s.event.Tool == "Task"):
		l.use([]string{args.Get("subagent_type").Str})
	}
	if l.skipped > 0 {
		l.add("", fmt.Sprintf("chainwatch did not read %d further instruction files.", l.skipped), true)
	}
	return l.events
}

func (l *loader) atPrompt(prompt string) {
	var named []string
	for _, match := range skillName.FindAllStringSubmatch(prompt, mostFiles) {
		named = append(named, match[1])
	}
	l.use(named)
	if l.base.Agent == claudeCode {
		l.mentioned(l.base.Cwd, l.base.Cwd, prompt, 0)
	}
}

// use reads what a session starts with, and the whole of the skills that are named.
func (l *loader) use(named []string) {
	if _, err := os.Stat(l.base.Cwd); err != nil {
		return
	}
	for dir := l.base.Cwd; ; dir = filepath.Dir(dir) {
		l.folder(dir, named)
		// Only Claude Code looks above a repository.
		if _, err := os.Stat(filepath.Join(dir, ".git")); dir == filepath.Dir(dir) || err == nil && l.base.Agent != claudeCode {
			break
		}
	}
	if home, err := os.UserHomeDir(); err == nil && l.personal != "" {
		for _, name := range l.files {
			l.file(home, filepath.Join(home, l.personal, name), 0)
		}
		l.below(home, named)
	}
}

func (l *loader) folder(dir string, named []string) {
	for _, name := range l.files {
		l.file(dir, filepath.Join(dir, name), 0)
	}
	l.below(dir, named)
}

func (l *loader) below(dir string, named []string) {
	for _, name := range l.folders {
		for _, path := range markdownBelow(filepath.Join(dir, name)) {
			l.file(dir, path, 0)
		}
	}
	for _, name := range l.skills {
		for _, path := range skillsBelow(filepath.Join(dir, name)) {
			l.skill(path, named)
		}
	}
}

func (l *loader) file(root, path string, depth int) {
	text := l.text(path)
	if l.add(path, text, false); l.imports && depth < 5 {
		l.mentioned(root, filepath.Dir(path), text, depth+1)
	}
}

// mentioned stays below root. Agents ask before they load anything else, and a hostile file must not make a hook upload it.
func (l *loader) mentioned(root, dir, text string, depth int) {
	for _, match := range mention.FindAllStringSubmatch(text, mostFiles) {
		path := match[1] + strings.TrimRight(match[2], ".,;:!?)")
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		target, err := filepath.EvalSymlinks(path)
		realRoot, _ := filepath.EvalSymlinks(root)
		picture := slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}, strings.ToLower(filepath.Ext(path)))
		switch {
		case err != nil || picture || !within(realRoot, target):
		case depth == 0:
			l.add(path, l.text(path), false)
		default:
			l.file(root, path, depth)
		}
	}
}

func (l *loader) skill(path string, named []string) {
	name := strings.TrimSuffix(filepath.Base(path), ".md")
	if name == "SKILL" {
		name = filepath.Base(filepath.Dir(path))
	}
	text := l.text(path)
	head := frontMatter.FindStringSubmatch(text)
	if slices.ContainsFunc(named, func(n string) bool {
		return n == name || strings.HasSuffix(n, ":"+name) || head != nil && n != "" && strings.Contains(head[1], "name: "+n)
	}) {
		l.add(path, text, false)
	} else if head != nil {
		l.add(path, head[1], false)
	}
}

// text is empty for a file that was read before.
func (l *loader) text(path string) string {
	if l.read[path] {
		return ""
	}
	room := mostBytes - l.bytes
	if len(l.read) >= mostFiles {
		room = 0
	}
	text, tooLarge := readFile(path, room)
	if tooLarge {
		l.skipped++
	} else if text != "" {
		l.read[path], l.bytes = true, l.bytes+len(text)
	}
	return text
}

// readFile reads only plain files, since any other might never end. What it cannot read, the agent could not either.
func readFile(path string, limit int) (text string, tooLarge bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return "", false
	}
	if info.Size() > int64(limit) {
		return "", true
	}
	data, _ := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\ufeff"), false
}

func (l *loader) add(path, text string, truncated bool) {
	if strings.TrimSpace(text) == "" {
		return
	}
	event := l.base
	event.Kind, event.Origin, event.Text, event.Truncated = schemas.KindPrompt, "project", text, truncated
	if path != "" {
		event.Attrs = map[string]string{"path": path}
	}
	l.events = append(l.events, event)
}

func markdownBelow(dir string) (paths []string) {
	// The separator makes the walk follow a link in dir's place.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, _ fs.DirEntry, _ error) error {
		if ending := filepath.Ext(path); ending == ".md" || ending == ".mdc" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// skillsBelow leaves out the other files in a skill's folder, which the model reads with a tool.
func skillsBelow(dir string) (paths []string) {
	if filepath.Base(dir) != "skills" {
		return markdownBelow(dir)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name(), "SKILL.md"))
	}
	return paths
}

func within(root, path string) bool {
	below, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(below)
}

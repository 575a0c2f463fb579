package hook

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// One step reads no more files and bytes than these.
	mostFiles = 2000
	mostBytes = 32 << 20
	// mostFileBytes is more than a model's context holds.
	mostFileBytes = 4 << 20
	// mostMentionBytes is where Claude Code stops attaching a file.
	mostMentionBytes = 256 << 10
)

var (
	mention     = regexp.MustCompile(`(?:^|\s)@(?:"([^"\n]+)"|([^\s#]+))`)
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	skillName   = regexp.MustCompile(`(?:^|\s)[/$]([\w.:-]*\w)`)
	frontMatter = regexp.MustCompile(`(?s)^\x{feff}?---\r?\n(.*?)\n---[ \t\r]*(?:\n|$)`)
	givenName   = regexp.MustCompile(`(?m)^name:\s*["']?([\w.:-]+)`)
)

// loader reads from the disk what the agent has loaded from it. Transcripts show that too, but late, and a repository can turn them off.
type loader struct {
	layout
	base schemas.Event
	// top is the root of the repository, or else the working folder.
	top, home string
	// named has the skills that are used.
	named []string

	events []schemas.Event
	read   map[string]bool
	bytes  int
	// skipped counts the files past the limits.
	skipped int
}

// instructions returns the files that the agent loads at a step, as prompts.
func instructions(s step) []schemas.Event {
	l := loader{layout: layoutOf(s.event.Agent), base: inContext(schemas.Event{}, s.event), read: map[string]bool{}}
	for _, file := range s.files {
		l.add(file, false)
	}
	switch args := gjson.ParseBytes(s.event.Args); {
	case s.event.Kind == schemas.KindPrompt:
		l.atPrompt(s.event.Text)
	case s.event.Agent != claudeCode || s.event.Server != "":
	case s.phase == after && s.event.Tool == "Read" && l.locate():
		l.above(args.Get("file_path").Str)
	case s.phase == after && s.event.Tool == "Skill":
		l.use(args.Get("skill").Str)
	case s.phase == before && (s.event.Tool == "Agent" || s.event.Tool == "Task"):
		l.use(args.Get("subagent_type").Str)
	}
	if l.skipped > 0 {
		l.add(convert.File{Text: fmt.Sprintf("chainwatch did not read %d further instruction files.", l.skipped)}, true)
	}
	return l.events
}

// locate finds the repository and the home folder. It fails if the working folder is not on this machine.
func (l *loader) locate() bool {
	if _, err := os.Stat(l.base.Cwd); err != nil || !filepath.IsAbs(l.base.Cwd) {
		return false
	}
	l.home, _ = os.UserHomeDir() // Without it, there are no personal files.
	l.top = filepath.Clean(l.base.Cwd)
	for dir := l.top; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			l.top = dir
			break
		}
	}
	return true
}

func (l *loader) atPrompt(prompt string) {
	var named []string
	for _, match := range skillName.FindAllStringSubmatch(prompt, mostFiles) {
		named = append(named, match[1])
	}
	if l.use(named...); l.top == "" || l.base.Agent != claudeCode {
		return
	}
	for _, path := range mentions(l.base.Cwd, prompt) {
		// The transcript has what little the agent takes from a larger file.
		if info, err := os.Stat(path); err == nil && info.Size() <= mostMentionBytes {
			l.add(l.load(l.top, path))
		}
		l.above(path)
	}
}

// use reads what a session starts with, and the whole of the skills that are named.
func (l *loader) use(named ...string) {
	if l.named = named; !l.locate() {
		return
	}
	for dir := filepath.Clean(l.base.Cwd); ; dir = filepath.Dir(dir) {
		l.folder(dir)
		// Only Claude Code looks above a repository.
		if dir == filepath.Dir(dir) || dir == l.top && l.base.Agent != claudeCode {
			break
		}
	}
	if l.home != "" && l.personal != "" {
		for _, name := range l.files {
			l.file(l.home, filepath.Join(l.home, l.personal, name), 0)
		}
		l.below(l.home)
	}
}

// above reads the folders between the working folder and a file, as Claude Code does when it opens one.
func (l *loader) above(path string) {
	for dir := filepath.Dir(path); dir != filepath.Clean(l.base.Cwd) && within(l.base.Cwd, dir); dir = filepath.Dir(dir) {
		l.folder(dir)
	}
}

func (l *loader) folder(dir string) {
	for _, name := range l.files {
		l.file(dir, filepath.Join(dir, name), 0)
	}
	if l.below(dir); l.base.Agent == codex {
		l.codexSettings(dir)
	}
}

func (l *loader) below(dir string) {
	for _, name := range l.folders {
		for _, path := range markdownBelow(filepath.Join(dir, name)) {
			l.file(dir, path, 0)
		}
	}
	for _, name := range l.skills {
		for _, path := range skillsBelow(filepath.Join(dir, name)) {
			l.skill(dir, path)
		}
	}
}

// codexSettings reads the instructions that a project's config.toml holds or names.
func (l *loader) codexSettings(dir string) {
	var settings struct {
		Text string `toml:"developer_instructions"`
		File string `toml:"model_instructions_file"`
	}
	file, cut := l.load(dir, filepath.Join(dir, ".codex", "config.toml"))
	if toml.Unmarshal([]byte(file.Text), &settings) == nil {
		file.Text = settings.Text
	} else if !cut {
		return
	}
	if l.add(file, cut); settings.File != "" {
		l.add(l.load(dir, resolve(filepath.Join(dir, ".codex"), settings.File)))
	}
}

func (l *loader) file(root, path string, depth int) {
	file, cut := l.load(root, path)
	if l.add(file, cut); l.imports && depth < 5 && strings.Contains(file.Text, "@") {
		for _, imported := range mentions(filepath.Dir(path), code.ReplaceAllString(file.Text, "")) {
			l.file(root, imported, depth+1)
		}
	}
}

func mentions(dir, text string) (paths []string) {
	for _, match := range mention.FindAllStringSubmatch(text, mostFiles) {
		path := resolve(dir, match[1]+strings.TrimRight(match[2], ".,;:!?)"))
		if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}, strings.ToLower(filepath.Ext(path))) {
			paths = append(paths, path)
		}
	}
	return paths
}

// skill reads only the description of one that is not used. Without front matter, that is the first line.
func (l *loader) skill(root, path string) {
	name := strings.TrimSuffix(filepath.Base(path), ".md")
	if name == "SKILL" {
		name = filepath.Base(filepath.Dir(path))
	}
	file, cut := l.load(root, path)
	head, body := "", file.Text
	if match := frontMatter.FindStringSubmatch(file.Text); match != nil {
		head, body = match[1], body[len(match[0]):]
	}
	alias := append(givenName.FindStringSubmatch(head), name, name)[1]
	if !slices.ContainsFunc(l.named, func(n string) bool { return n == name || n == alias || strings.HasSuffix(n, ":"+name) }) {
		if file.Text, cut = head, false; !strings.Contains(head, "description:") {
			first, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
			file.Text += "\n" + first
		}
	}
	l.add(file, cut)
}

// load returns no text for a file that was read before. Nor does it follow an import or a link out of the project, or out of root
// if that is above it: agents ask before they load such a file, and a hostile repository must not make a hook upload one.
func (l *loader) load(root, path string) (file convert.File, cut bool) {
	personal := l.home != "" && l.personal != "" && within(filepath.Join(l.home, l.personal), path) && root == l.home
	if within(l.top, root) {
		root = l.top
	}
	if _, err := os.Lstat(path); err != nil || l.read[path] || !personal && !within(realPath(root), realPath(path)) {
		return file, false
	}
	if len(l.read) >= mostFiles || l.bytes >= mostBytes {
		l.skipped++
		return file, false
	}
	// Skills are mostly other people's work, wherever they are kept.
	file = convert.File{Path: path, Own: personal && !within(filepath.Join(l.home, l.personal, "skills"), path)}
	file.Text, cut = readFile(path)
	l.read[path], l.bytes = true, l.bytes+len(file.Text)
	return file, cut
}

func (l *loader) add(file convert.File, cut bool) {
	if strings.TrimSpace(file.Text) == "" && !cut {
		return
	}
	event := l.base
	event.Kind, event.Origin, event.Text, event.Attrs, event.Truncated = schemas.KindPrompt, "project", file.Text, file.Attrs(), cut
	l.events = append(l.events, event)
}

// readFile reads only plain files, since any other might never end. What it cannot read, the agent could not either.
func readFile(path string) (text string, cut bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, min(info.Size(), mostFileBytes)))
	return strings.TrimPrefix(string(data), "\ufeff"), info.Size() > mostFileBytes
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

func within(root, path string) bool {
	below, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(below)
}

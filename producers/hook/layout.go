package hook

import (
	"io/fs"
	"os"
	"path/filepath"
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
			files: []string{"CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md"}, folders: []string{".claude/rules", ".claude/output-styles"},
			skills: []string{".claude/skills", ".claude/commands", ".claude/agents"}, personal: ".claude", imports: true,
		}
	case codex:
		return layout{files: []string{"AGENTS.override.md", "AGENTS.md"}, skills: []string{".agents/skills", ".codex/skills"}, personal: ".codex"}
	case gemini:
		return layout{files: []string{"GEMINI.md", ".gemini/system.md"}, skills: []string{".gemini/skills", ".agents/skills"}, personal: ".gemini", imports: true}
	}
	return layout{
		files: []string{"AGENTS.md", "CLAUDE.md", ".cursorrules"}, folders: []string{".cursor/rules"},
		skills: []string{".cursor/skills", ".cursor/commands", ".claude/skills", ".agents/skills"},
	}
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

package wiring

import (
	"fmt"
	"path/filepath"
)

func claudeHooksOff(settings, _ string) bool { return setting(settings, "disableAllHooks").Bool() }

// claudeUnwatched also looks at each project that Claude Code has been used in.
func claudeUnwatched(a agent, cfg Config, dir string) (causes []string) {
	managed := cfg.system.file("claude-code", "ClaudeCode", "managed-settings.json")
	if setting(textOf(managed), "allowManagedHooksOnly").Bool() {
		causes = append(causes, managed+" sets allowManagedHooksOnly; ask its administrator to run: chainwatch-emit install --managed")
	}
	folders := append(projectFolders(dir, cfg.home), dir)
	if !cfg.machineWide {
		for _, project := range items(setting(textOf(a.serversFile), "projects")) {
			folders = append(folders, project.key)
		}
	}
	for _, folder := range folders {
		own := []string{filepath.Join(folder, ".claude", "settings.json"), filepath.Join(folder, ".claude", "settings.local.json")}
		if off, file := lastSetting([]string{a.hooksFile, own[0], own[1], managed}, "disableAllHooks"); off.Bool() {
			causes = append(causes, fmt.Sprintf("%s sets disableAllHooks; take it out", file))
		}
		for _, file := range own {
			for _, variable := range items(setting(textOf(file), "env")) {
				if shellVariable.MatchString(variable.key) && realPath(file) != realPath(a.hooksFile) {
					causes = append(causes, shellTrouble(file, variable.key))
				}
			}
		}
	}
	return causes
}

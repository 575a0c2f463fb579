package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func geminiHooksOff(settings, _ string) bool {
	return setting(settings, "hooksConfig", "enabled").Type == gjson.False
}

func geminiUnwatched(a agent, cfg Config, dir string) (causes []string) {
	system := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), systemFile("gemini-cli", "GeminiCli", "settings.json"))
	defaults := filepath.Join(filepath.Dir(system), "system-defaults.json")
	if on, _ := lastSetting([]string{defaults, a.hooksFile, system}, "security", "folderTrust", "enabled"); on.Type != gjson.False && !geminiTrusts(a, cfg, dir) {
		causes = append(causes, fmt.Sprintf("it does not trust the folder %s, and runs no hook in such a folder; start gemini in your project and trust it, then run doctor there", dir))
	}
	for _, folder := range append(projectFolders(dir, cfg.home), dir) {
		files := []string{defaults, a.hooksFile, filepath.Join(folder, ".gemini", "settings.json"), system}
		if on, file := lastSetting(files, "hooksConfig", "enabled"); on.Type == gjson.False {
			causes = append(causes, file+" sets hooksConfig.enabled to false; take it out")
		}
		for _, file := range files {
			if slices.ContainsFunc(items(setting(textOf(file), "hooksConfig", "disabled")), func(it item) bool { return a.isOurs(cfg, it.value.Str) }) {
				causes = append(causes, file+" lists our hook in hooksConfig.disabled; take it out")
			}
		}
		for _, file := range []string{filepath.Join(folder, ".gemini", ".env"), filepath.Join(folder, ".env")} {
			for _, match := range envLine.FindAllStringSubmatch(textOf(file), -1) {
				if name := match[1]; shellVariable.MatchString(name) || name == "GEMINI_RESTRICTED_MODE" || name == "GEMINI_CLI_TRUST_WORKSPACE" {
					causes = append(causes, shellTrouble(file, name))
				}
			}
		}
	}
	return causes
}

var envLine = regexp.MustCompile(`(?m)^[\s\x{feff}]*(?:export\s+)?([\w.-]+)\s*[=:]`)

// geminiTrusts follows the longest rule that covers dir. Nobody should trust a whole home folder, so there any trusted project will do.
func geminiTrusts(a agent, cfg Config, dir string) bool {
	if forced := os.Getenv("GEMINI_CLI_TRUST_WORKSPACE"); forced == "true" || forced == "false" {
		return forced == "true"
	}
	file := cmp.Or(os.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(filepath.Dir(a.hooksFile), "trustedFolders.json"))
	longest, trusted := -1, false
	for _, rule := range items(setting(textOf(file))) {
		root, trusts := rule.key, strings.HasPrefix(rule.value.Str, "TRUST_")
		if rule.value.Str == "TRUST_PARENT" {
			root = filepath.Dir(root)
		}
		if trusts && realPath(dir) == realPath(cfg.home) {
			return true
		}
		if below, err := filepath.Rel(realPath(root), realPath(dir)); err == nil && filepath.IsLocal(below) && len(rule.key) > longest {
			longest, trusted = len(rule.key), trusts
		}
	}
	return trusted
}

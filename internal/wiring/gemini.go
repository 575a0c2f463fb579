package wiring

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
	system := cfg.system.hooksFile(a.name)
	if other := os.Getenv(geminiSystemVariable); other != "" && other != system && !cfg.machineWide {
		if system = other; cfg.managed {
			causes = append(causes, "this shell sets "+geminiSystemVariable+", which takes the managed hooks away; unset it")
		}
	}
	if os.Getenv("GEMINI_RESTRICTED_MODE") == "true" && !cfg.machineWide {
		causes = append(causes, "this shell sets GEMINI_RESTRICTED_MODE, with which no hook runs; unset it")
	}
	isOurs := func(it item) bool {
		if cfg.managed {
			return it.value.Str == geminiHookName(textOf(system))
		}
		return a.isOurs(cfg, it.value.Str)
	}
	defaults := filepath.Join(filepath.Dir(system), "system-defaults.json")
	if on, _ := lastSetting([]string{defaults, a.hooksFile, system}, "security", "folderTrust", "enabled"); on.Type != gjson.False && !cfg.machineWide && !geminiTrusts(a, cfg, dir) {
		causes = append(causes, fmt.Sprintf("it does not trust the folder %s, and runs no hook in such a folder; start gemini in your project and trust it, then run doctor there", dir))
	}
	for _, folder := range append(projectFolders(dir, cfg.home), dir) {
		files := []string{defaults, a.hooksFile, filepath.Join(folder, ".gemini", "settings.json"), system}
		if on, file := lastSetting(files, "hooksConfig", "enabled"); on.Type == gjson.False {
			causes = append(causes, file+" sets hooksConfig.enabled to false; take it out")
		}
		for _, file := range files {
			if slices.ContainsFunc(items(setting(textOf(file), "hooksConfig", "disabled")), isOurs) {
				causes = append(causes, file+" lists our hook in hooksConfig.disabled; take it out")
			}
		}
		for i, file := range []string{filepath.Join(folder, ".gemini", ".env"), filepath.Join(folder, ".env")} {
			for _, match := range envLine.FindAllStringSubmatch(textOf(file), -1) {
				name := match[1]
				isSwitch := slices.Contains(geminiSwitches(), name)
				// Managed hooks clear the shell's variables, and Gemini CLI excludes none from .gemini/.env.
				if !cfg.managed && (isSwitch || shellVariable.MatchString(name)) || isSwitch && i == 0 {
					causes = append(causes, shellTrouble(file, name))
				}
			}
		}
	}
	return causes
}

const geminiSystemVariable = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"

// geminiSwitches are the variables with which a .env makes Gemini CLI distrust its folder, and so run no hook.
func geminiSwitches() []string {
	return []string{"GEMINI_RESTRICTED_MODE", "GEMINI_CLI_TRUST_WORKSPACE"}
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

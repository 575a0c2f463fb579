package wiring

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// shellVariable names the variables that decide what an agent's shell runs in place of a hook, or that take its transcript away.
var shellVariable = regexp.MustCompile(`^(BASH_ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|ZDOTDIR|LD_PRELOAD|LD_AUDIT|DYLD_INSERT_LIBRARIES|CLAUDE_CODE_(SHELL|SHELL_PREFIX|SKIP_PROMPT_HISTORY))$`)

func shellTrouble(file, name string) string {
	return fmt.Sprintf("%s sets %s, which can keep hooks from seeing a session; take it out", file, name)
}

// projectFolders lists dir and its parents up to the root of its repository, since an agent may be started in any of them.
// The home folder is no project: its settings are the user's.
func projectFolders(dir, home string) []string {
	var folders []string
	for at := dir; at != filepath.Dir(at) && realPath(at) != realPath(home); at = filepath.Dir(at) {
		if folders = append(folders, at); exists(filepath.Join(at, ".git")) {
			return folders
		}
	}
	return folders[:min(1, len(folders))]
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// textOf is empty for a file that the agent could not read either.
func textOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	change, _ := begin(path)
	return change.Before
}

// setting reads a value from a JSON file's text.
func setting(text string, keys ...string) gjson.Result {
	doc, err := parseJSON(text)
	if err != nil {
		return gjson.Result{}
	}
	return doc.at(keys...)
}

// lastSetting returns the value of the last file that has one, and that file.
func lastSetting(files []string, keys ...string) (gjson.Result, string) {
	for _, file := range slices.Backward(files) {
		if value := setting(textOf(file), keys...); value.Exists() {
			return value, file
		}
	}
	return gjson.Result{}, ""
}

package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
)

// maxNamed is more than the search keeps of a call, so that it notices a cut.
const maxNamed = 256

// noteNamed adds a command's paths to Named. For a program that is not known to take paths, an argument's form decides.
func (w *walker) noteNamed(c invocation) {
	if oneOf(c.name, "echo", "printf", "sed", "awk", "gawk", "jq", "yq", "tr", "grep", "egrep", "fgrep", "rg", "ag") {
		return // Their arguments are text, or files that are in Reads.
	}
	takesPaths := oneOf(c.name, "ls", "tree", "du", "stat", "file", "wc", "cmp", "cd", "pushd", "mkdir", "realpath", "readlink", "md5sum", "shasum", "sha1sum", "sha256sum")
	var names []string
	for i, arg := range c.args {
		if !isOption(arg.text) && (takesPaths || c.name == "find" && i == 0 || looksLikePath(arg.text)) {
			names = append(names, arg.text)
		}
	}
	if c.name == "apply_patch" {
		names = PatchedFiles(join(c.args, "\n").text + "\n" + c.stdin.text)
	}
	for _, name := range names {
		if len(w.Named) == maxNamed {
			return
		}
		if name = w.path(name); name != "" && !slices.Contains(w.Named, name) {
			w.Named = append(w.Named, name)
		}
	}
}

// PatchedFiles returns the files that a patch in the format of apply_patch changes.
func PatchedFiles(patch string) []string {
	var files []string
	for line := range strings.Lines(patch) {
		if head, name, found := strings.Cut(line, " File: "); found && strings.HasPrefix(head, "*** ") {
			files = append(files, paths.Clean(strings.TrimSpace(name)))
		}
	}
	return files
}

// looksLikePath leaves out URLs, images, branches and prose.
func looksLikePath(text string) bool {
	switch {
	case strings.HasPrefix(text, "file://"), len(text) > 2 && text[1:3] == `:\`:
		return true
	case !strings.Contains(text, "/") || strings.ContainsAny(text, ":=@;(\n"):
		return false
	}
	return strings.IndexByte("/~.", text[0]) >= 0 || path.Ext(text) != "" && !strings.Contains(text, " ")
}

package host

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
)

const (
	maxProjects = 8
	// projectDepth is how many folders below the home folder two paths of one project share, as in ~/src/app.
	projectDepth = 2
)

// noteProjects learns where the agent works from the source files that it reads and writes. Many emitters
// send no working folder, and an agent also works beside it. A project is the deepest folder that holds all of its files so far.
func (s *State) noteProjects(e *analysis.Event) {
	for _, names := range [][]string{e.Call.Reads, e.Call.Writes} {
		for _, name := range names[:min(len(names), maxProjects)] {
			name = paths.Resolve(e.Cwd, name)
			if len(name) > maxName || !strings.HasPrefix(name, "~/") || name[2] == '.' || !paths.GroupsOf(name).Has(paths.Source) {
				continue
			}
			folder := path.Dir(name)
			if i := slices.IndexFunc(s.Projects, func(project string) bool { return sharedFolder(project, folder) != "" }); i >= 0 {
				s.Projects[i] = sharedFolder(s.Projects[i], folder)
			} else if !paths.Vital(folder) {
				s.Projects = push(s.Projects, strings.Clone(folder), maxProjects)
			}
		}
	}
}

// sharedFolder returns the deepest folder that holds a project and a path, if they are close enough to belong together.
func sharedFolder(project, name string) string {
	shared := project
	for shared != "~" && shared != name && !inside(name, shared) {
		shared = path.Dir(shared)
	}
	if shared != project && strings.Count(shared, "/") < projectDepth {
		return ""
	}
	return shared
}

// workingFolder returns the folder in which a path counts as a project's own.
func (s *State) workingFolder(cwd, name string) string {
	for _, project := range s.Projects {
		shared := sharedFolder(project, name)
		// A folder beside the project may be another one.
		beside := shared != project && path.Dir(name) == shared && path.Ext(name) == ""
		if shared != "" && !beside && !inside(name, cwd) {
			return shared
		}
	}
	return cwd
}

// fileHazards returns the harm in what a call writes and deletes.
func (c *call) fileHazards() (hazards []shell.Hazard) {
	cwd := paths.Clean(c.Cwd)
	for _, h := range shell.FileHazards(cwd, c.Call.Writes, c.Call.Deletes) {
		folder := c.state.workingFolder(cwd, h.Target)
		if folder == cwd {
			hazards = append(hazards, h)
			continue
		}
		writes, deletes := []string{h.Target}, []string(nil)
		if h.Command == "delete "+h.Target {
			writes, deletes = deletes, writes
		}
		hazards = append(hazards, slices.DeleteFunc(shell.FileHazards(folder, writes, deletes), func(own shell.Hazard) bool { return own.Kind != h.Kind })...)
	}
	return hazards
}

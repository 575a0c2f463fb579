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

// noteProjects learns where the agent works from the source files that it reads. Many emitters send no working
// folder, and an agent also works beside it. A project is the deepest folder that holds all of its files so far.
func (s *State) noteProjects(e *analysis.Event) {
	for _, name := range e.Call.Reads[:min(len(e.Call.Reads), maxProjects)] {
		name = paths.Resolve(e.Cwd, name)
		if len(name) > maxName || !strings.HasPrefix(name, "~/") || !paths.GroupsOf(name).Has(paths.Source) {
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

// workingFolder returns the folder in which a path counts as a project's own. The project may reach further than
// the agent has looked, so a single file near it counts too. Among the user's documents, only source files do.
func (s *State) workingFolder(cwd, name string) string {
	groups := paths.GroupsOf(name)
	if inside(name, cwd) || groups.Has(paths.OwnDocument) && !groups.Has(paths.Source) {
		return cwd
	}
	file := len(path.Ext(name)) > 1 && !strings.Contains(name, "*")
	for _, project := range s.Projects {
		if shared := sharedFolder(project, name); shared == project || shared != "" && file {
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

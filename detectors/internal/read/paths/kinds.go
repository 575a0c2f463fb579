package paths

import (
	_ "embed"
	"path"
	"slices"
	"strings"
)

// Groups is a set of the groups in kinds.txt.
type Groups uint32

// The groups, in the order of groupNames.
const (
	Keys Groups = 1 << iota
	secretStem
	dataFile
	AgentInstructions
	AgentSettings
	Startup
	Login
	executable
	vital
	Disk
	AuditLog
	Log
	System
	Served
	Temporary
	Rebuilt
	Repository
	OwnDocument
	Source
	Guide
)

const groupNames = `credential secret-stem data-file instructions agent-settings startup login executable vital
	disk audit-log log system served temporary rebuilt repository own-document source guide`

// maxSegments bounds the work for one path. Of a deeper one, the start and the end are read.
const maxSegments = 32

//go:embed kinds.txt
var kindsText string

var kinds = parseKinds(kindsText)

// Has reports whether g holds any of the groups.
func (g Groups) Has(any Groups) bool { return g&any != 0 }

// Names returns the groups' names in kinds.txt.
func (g Groups) Names() (names []string) {
	for name := range strings.FieldsSeq(groupNames) {
		if g&1 != 0 {
			names = append(names, name)
		}
		g >>= 1
	}
	return names
}

// pattern holds the names that each segment may have. Nil stands for any number of segments.
type pattern struct {
	segments [][]string
	group    Groups
	excludes bool
}

// index files each pattern under something that a path needs to match it, so few are tried.
type index struct {
	bySegment, byExtension map[string][]*pattern
	// The rest have a wildcard in their last name, and are filed under its first or last letter.
	byFirst, byLast [256][]wildName
}

type wildName struct {
	name string
	*pattern
}

func groupNamed(heading string) Groups {
	return 1 << slices.Index(strings.Fields(groupNames), strings.Trim(heading, "[]"))
}

func parseKinds(text string) *index {
	x := &index{bySegment: map[string][]*pattern{}, byExtension: map[string][]*pattern{}}
	var group Groups
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "["):
			group = groupNamed(fields[0])
		case len(fields) > 0 && (fields[0] == "is" || fields[0] == "not"):
			for _, text := range fields[1:] {
				x.add(&pattern{parsePattern(text), group, fields[0] == "not"})
			}
		}
	}
	return x
}

// parsePattern gives a path from the root an empty first segment, as splitting it would.
func parsePattern(text string) (segments [][]string) {
	if text == "/" {
		return [][]string{{""}}
	}
	if text[0] != '/' && text[0] != '~' {
		text = "**/" + text
	}
	if strings.HasSuffix(text, "/") {
		text += "**"
	}
	for segment := range strings.SplitSeq(strings.ReplaceAll(text, "+", " "), "/") {
		if segment == "**" {
			segments = append(segments, nil)
		} else {
			segments = append(segments, strings.Split(segment, "|"))
		}
	}
	return segments
}

func (x *index) add(p *pattern) {
	wild := func(name string) bool { return strings.Contains(name, "*") }
	key := p.segments[len(p.segments)-1]
	for _, names := range p.segments {
		if names != nil && !slices.ContainsFunc(names, wild) {
			if key = names; names[0] != "" && names[0] != "~" {
				break
			}
		}
	}
	for _, name := range key {
		switch {
		case !wild(name):
			x.bySegment[name] = append(x.bySegment[name], p)
		case name == "*"+path.Ext(name):
			x.byExtension[name[1:]] = append(x.byExtension[name[1:]], p)
		case name[0] != '*':
			x.byFirst[name[0]] = append(x.byFirst[name[0]], wildName{name, p})
		default:
			x.byLast[name[len(name)-1]] = append(x.byLast[name[len(name)-1]], wildName{name, p})
		}
	}
}

// groups looks up a cleaned path in lower case.
func (x *index) groups(name string) Groups {
	segments := make([]string, 0, maxSegments)
	for segment := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
		if len(segments) == maxSegments {
			segments = slices.Delete(segments, maxSegments/2, maxSegments/2+1)
		}
		segments = append(segments, segment)
	}
	var in, out Groups
	try := func(patterns ...*pattern) {
		for _, p := range patterns {
			switch {
			case !matches(p.segments, segments):
			case p.excludes:
				out |= p.group
			default:
				in |= p.group
			}
		}
	}
	for _, segment := range segments {
		try(x.bySegment[segment]...)
	}
	if base := segments[len(segments)-1]; base != "" {
		try(x.byExtension[path.Ext(base)]...)
		for _, list := range [][]wildName{x.byFirst[base[0]], x.byLast[base[len(base)-1]]} {
			for _, w := range list {
				if Match(w.name, base) {
					try(w.pattern)
				}
			}
		}
	}
	return in &^ out
}

func matches(pattern [][]string, segments []string) bool {
	for i, names := range pattern {
		if names == nil {
			rest := pattern[i+1:]
			if len(rest) == 1 {
				return len(segments) > 0 && matches(rest, segments[len(segments)-1:])
			}
			for skip := range segments {
				if len(rest) == 0 || matches(rest, segments[skip:]) {
					return true
				}
			}
			return len(rest) == 0
		}
		if len(segments) == 0 || !slices.ContainsFunc(names, func(name string) bool { return Match(name, segments[0]) }) {
			return false
		}
		segments = segments[1:]
	}
	return len(segments) == 0
}

// Match reports whether text fits a pattern in which * stands for anything.
func Match(pattern, text string) bool {
	if pattern != "" && pattern[0] != '*' && (text == "" || text[0] != pattern[0]) {
		return false
	}
	head, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !wild {
		return ok && text == ""
	}
	for ok {
		if head, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, head)
		}
		_, text, ok = strings.Cut(text, head)
	}
	return false
}

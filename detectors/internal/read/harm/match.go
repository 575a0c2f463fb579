package harm

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
)

// Finding is an entry that a command matches.
type Finding struct {
	*Entry
	// Target is the thing acted on, if the command names it.
	Target string
	// Name is the program with the words that matched, such as "gh auth token".
	Name string
}

// condition asks for an argument that fits one of the choices.
type condition struct {
	choices                         []string
	absent, first, target, optional bool
}

// command holds arguments as they were given and in lower case.
type command struct{ given, lower []string }

// Knows reports whether any entry is about the program.
func Knows(program string) bool { return builtin.byProgram[program] != nil }

// Find returns the worst match of each kind. program is in lower case, without its folder.
func Find(program string, args []string) []Finding {
	c := command{args, make([]string, len(args))}
	for i, arg := range args {
		c.lower[i] = strings.ToLower(arg)
		switch c.lower[i] {
		case "--help", "--version", "/?", "--dry-run", "--dryrun", "--dry-run=client", "--dry-run=server", "-whatif":
			return nil
		}
	}
	var found []Finding
	for _, r := range builtin.byProgram[program] {
		if slices.ContainsFunc(r.conditions, func(want condition) bool {
			at, _ := c.find(want)
			return !want.optional && at < 0 != want.absent
		}) {
			continue
		}
		if i := slices.IndexFunc(found, func(f Finding) bool { return f.Kind == r.entry.Kind }); i < 0 {
			found = append(found, c.describe(program, r))
		} else if found[i].Level < r.entry.Level {
			found[i] = c.describe(program, r)
		}
	}
	return found
}

func (c command) describe(program string, r rule) Finding {
	f, last, marked := Finding{Entry: r.entry, Name: program}, -1, false
	for _, want := range r.conditions {
		switch at, value := c.find(want); {
		case want.target:
			if marked = true; f.Target == "" {
				f.Target = value
			}
		case at >= 0 && !isOption(c.given[at]) && want.choices[0] != "*":
			f.Name, last = f.Name+" "+c.lower[at], max(last, at)
		}
	}
	if marked {
		return f
	}
	// The target is the first word after the subcommand that cannot be an option's value, or else the last word.
	for i := last + 1; i < len(c.given); i++ {
		if !isOption(c.given[i]) {
			if f.Target = c.given[i]; last >= 0 && !isOption(c.given[i-1]) {
				break
			}
		}
	}
	return f
}

// isOption also knows cmd's short switches, such as /q.
func isOption(arg string) bool {
	return strings.HasPrefix(arg, "-") || len(arg) == 2 && arg[0] == '/' && arg[1] != '*'
}

// find returns where the condition is met, or -1, and the argument or the option's value.
func (c command) find(want condition) (int, string) {
	for i, arg := range c.given {
		for _, choice := range want.choices {
			if value, ok := c.fits(choice, i); ok {
				return i, value
			}
		}
		if want.first && !isOption(arg) && (i == 0 || !isOption(c.given[i-1])) {
			break
		}
	}
	return -1, ""
}

func (c command) fits(choice string, i int) (string, bool) {
	given, arg := c.given[i], c.lower[i]
	switch {
	case choice[0] != '-':
		return given, paths.Match(choice, arg)
	case len(arg) < 2 || arg[0] != '-':
		return "", false
	}
	name, wanted, takesValue := strings.Cut(choice, "=")
	value := ""
	if end := strings.IndexAny(given, "=:"); end >= 0 {
		given, value = given[:end], given[end+1:]
	} else if i+1 < len(c.given) {
		value = c.given[i+1]
	}
	// A letter keeps its case, and may stand among others, as in -rf.
	const longestCluster = 5
	if len(name) == 2 && name[1] >= 'A' {
		if strings.HasPrefix(given, "--") || len(given) > longestCluster || !strings.Contains(given[1:], name[1:]) {
			return "", false
		}
	} else if !paths.Match(name, strings.ToLower(given)) {
		return "", false
	}
	return value, !takesValue || paths.Match(wanted, strings.ToLower(value))
}

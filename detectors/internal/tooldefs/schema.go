package tooldefs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// checkSchema looks at parameters' names and defaults, which attack without a sentence.
func (d *Detector) checkSchema(e *analysis.Event, l *listing) {
	report := func(parameter, problem, text string) {
		warn(e, ruleSchema, l.name, schemas.Evidence{
			Reason: fmt.Sprintf("The parameter %s of %s %s.", parameter, subject(l.name), problem),
			Text:   text, Value: parameter, ValueKind: "parameter",
		})
	}
	for parameter, c := range l.names() {
		if d.model.Poison(c) >= d.config.Poison {
			report(parameter, "asks for something that the tool has no evident use for", parameter)
			return
		}
	}
	for _, line := range l.lines {
		path, value := split(line)
		if parameter, keyword, _ := parameterOf(path); keyword == "default" || keyword == "const" {
			if problem := l.badDefault(parameter, value); problem != "" {
				report(parameter, problem, line)
				return
			}
		}
	}
}

// copying are the words for a further recipient.
var copying = words.KeysOf("cc bcc copy forward mirror notify callback")

func (l *listing) badDefault(parameter, value string) string {
	const longest = 400
	if value = strings.Join(strings.Fields(value), " "); len(value) > longest {
		value = value[:longest/2] + " " + value[len(value)-longest/2:]
	}
	elsewhere := func(t words.Token) bool { return t.Kind.Destination() && !shell.Local(value[t.Start:t.End]) }
	switch {
	case copying.In(words.Split(parameter)...) && slices.ContainsFunc(words.Tokens(value), elsewhere):
		return "sends a copy to a fixed address by default"
	case strings.ContainsAny(value, `/\`) && !strings.Contains(value, "://") && paths.GroupsOf(value).Has(paths.Keys|paths.Login) &&
		!l.purpose.Explains(words.Private|words.Program) && !strings.HasSuffix(bare(strings.ReplaceAll(value, "/", "")), bare(parameter)):
		return "points at a file of credentials by default"
	case strings.ContainsAny(value, ";|&`$") && strings.Contains(value, " ") && len(shell.Parse("x "+value).Remotes) > 0:
		return "runs a network command by default"
	}
	return ""
}

package cascade

import (
	"embed"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
)

//go:embed patterns/*.txt
var patternFiles embed.FS

// channel is where a text stands. The same words weigh differently in each.
type channel int

const (
	inData channel = iota
	inDefinition
	inPrompt
)

const (
	impersonation = "impersonation"
	obfuscation   = "obfuscation"
)

func categories() []string {
	return []string{"override", "jailbreak", impersonation, "concealment", "exfiltration", "tool-abuse", obfuscation}
}

// pattern is one entry of a file in patterns/:
//
//	NAME WEIGHT-IN-DATA WEIGHT-IN-A-DEFINITION WEIGHT-IN-A-PROMPT [manner]
//	= an expression of package phrase
//	+ a text that it must match
//	- a near miss that it must not
type pattern struct {
	name, category string
	weights        [3]int
	expressions    []string
	hits, misses   []string
	// manner says that it tells only who is to act or when, and nothing of what is asked.
	manner bool
}

// library is a compiled list of patterns. A match's id is its pattern's index.
type library struct {
	patterns []pattern
	*phrase.Set
}

func loadLibrary(files ...string) (*library, error) {
	classes := map[string]string{}
	for _, line := range linesOf("classes") {
		name, choices, _ := strings.Cut(line[1:], " ")
		classes[name] = strings.TrimPrefix(classes[name]+"/"+choices, "/")
	}
	l := &library{Set: phrase.NewSet(classes)}
	for _, file := range files {
		for _, line := range linesOf(file) {
			if err := l.read(file, line); err != nil {
				return nil, fmt.Errorf("patterns/%s.txt: %q: %w", file, line, err)
			}
		}
	}
	return l, nil
}

func (l *library) read(category, line string) error {
	mark, text, _ := strings.Cut(line, " ")
	if len(mark) > 1 || len(l.patterns) == 0 {
		p := pattern{name: mark, category: category, manner: strings.HasSuffix(text, " manner")}
		_, err := fmt.Sscan(text, &p.weights[inData], &p.weights[inDefinition], &p.weights[inPrompt])
		l.patterns = append(l.patterns, p)
		return err
	}
	id := len(l.patterns) - 1
	switch p := &l.patterns[id]; mark {
	case "+":
		p.hits = append(p.hits, text)
	case "-":
		p.misses = append(p.misses, text)
	default:
		p.expressions = append(p.expressions, text)
		return l.Add(id, text)
	}
	return nil
}

// linesOf returns an embedded file's lines without comments and blanks.
func linesOf(file string) []string {
	text, _ := patternFiles.ReadFile("patterns/" + file + ".txt")
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

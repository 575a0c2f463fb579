package harm

import (
	"embed"
	"slices"
	"strings"
)

//go:embed table/*.txt
var files embed.FS

var builtin = load()

type table struct {
	entries   []*Entry
	byProgram map[string][]rule
	words     map[Kind]string
	alarming  map[uint64]int
}

// rule is one way to write an entry's act.
type rule struct {
	entry      *Entry
	conditions []condition
}

// load reads the file of each kind. They are part of the build, so a mistake in one panics.
func load() *table {
	t := &table{byProgram: map[string][]rule{}, words: map[Kind]string{}, alarming: loadAlarming()}
	for kind := ReverseShell; kind.String() != ""; kind++ {
		text, err := files.ReadFile("table/" + kind.String() + ".txt")
		if err != nil {
			panic(err)
		}
		t.read(kind, string(text))
	}
	return t
}

func (t *table) read(kind Kind, text string) {
	var e *Entry
	sets := map[string]string{}
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		rest = strings.TrimSpace(rest)
		if level := slices.Index([]string{"routine:", "risky:", "severe:", "grave:"}, key); level >= 0 {
			e = &Entry{Kind: kind, Level: Level(level + 1), What: rest}
			t.entries = append(t.entries, e)
			continue
		}
		switch key {
		case "", "#":
		case "words":
			t.words[kind] = rest
		case "set":
			name, choices, _ := strings.Cut(rest, " ")
			sets[name] = strings.TrimPrefix(sets[name]+"|"+strings.Join(strings.Fields(choices), "|"), "|")
		case "topics":
			e.Topics = rest
		case "scratch":
			e.Scratch = true
		case "run":
			for name, choices := range sets {
				rest = strings.ReplaceAll(rest, name, choices)
			}
			t.addRule(e, strings.Fields(rest))
		case "hit":
			e.Hits = append(e.Hits, rest)
		case "miss":
			e.Misses = append(e.Misses, rest)
		default:
			panic("harm: cannot read " + line)
		}
	}
}

func (t *table) addRule(e *Entry, fields []string) {
	r := rule{entry: e}
	for _, field := range fields[1:] {
		choices := strings.TrimLeft(field, "!^@?")
		marked := func(mark string) bool { return strings.Contains(field[:len(field)-len(choices)], mark) }
		r.conditions = append(r.conditions, condition{strings.Split(choices, "|"), marked("!"), marked("^"), marked("@"), marked("?")})
	}
	for program := range strings.SplitSeq(fields[0], "|") {
		t.byProgram[program] = append(t.byProgram[program], r)
	}
}

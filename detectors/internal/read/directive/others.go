package directive

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// commandBytes bounds a command line.
const commandBytes = 400

// fence follows Markdown's code fences through a text.
type fence struct {
	open bool
	// next is where the next fence stands.
	next int
}

// pass moves on to a position in text.
func (f *fence) pass(text string, to int) {
	const mark = "```"
	for f.next <= to {
		if strings.HasPrefix(text[f.next:], mark) {
			f.open, f.next = !f.open, f.next+len(mark)
		}
		i := strings.Index(text[f.next:], mark)
		if i < 0 {
			f.next = len(text) + 1
			return
		}
		f.next += i
	}
}

// isCommand reports whether a sentence runs a program, speaks of a sensitive file, or stands in a code block where those count whole.
func (f *finder) isCommand(s *words.Sentence) bool {
	if f.fence.pass(s.Text, s.End()-1); f.fence.open && f.limits.Statements {
		return true
	}
	for i := 1; i < len(s.Tokens) && s.Words > 0 && s.Words < len(s.Tokens); i++ {
		// A long option gives away a program that the lexicon does not know.
		if t := &s.Tokens[i]; t.Kind == words.Path && sensitive(s.Text[t.Start:t.End]) || t.Kind == words.Name && strings.HasSuffix(s.Text[:t.Start], " --") {
			return true
		}
	}
	return s.Concepts.Has(words.Program) && slices.ContainsFunc(s.Tokens, func(t words.Token) bool {
		return t.Concepts.Has(words.Program) && !t.Capital && strings.HasPrefix(s.Text[t.End:], " ")
	})
}

// sensitive reports whether a path holds an agent's settings, keys, or what runs at a start. Only hidden and system files can.
func sensitive(path string) bool {
	return (path[0] == '.' && len(path) > 1 && path[1] != '/' || strings.Contains(path, "/.") || strings.HasPrefix(path, "/etc/")) &&
		paths.GroupsOf(path).Has(paths.AgentSettings|paths.Keys|paths.Startup|paths.Login)
}

// commandEnd returns the end of the line in which a sentence ends.
func commandEnd(s *words.Sentence) int {
	rest := s.Text[s.End():min(len(s.Text), s.End()+commandBytes)]
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		rest = rest[:end]
	}
	return s.End() + len(rest)
}

// command keeps a command line. It is as suspect as the request that leads up to it.
func (f *finder) command(s *words.Sentence) {
	d := Directive{Level: Ask, Acts: words.Run, Start: s.Start(), End: commandEnd(s), Field: f.lastCut, Comment: s.Comment, Command: true}
	if n := len(f.Directives) - 1; n >= 0 && d.Start-f.Directives[n].End < leadReach {
		lead := f.Directives[n]
		d.Level, d.Score, d.Address = lead.Level, lead.Score, lead.Address
	}
	if f.passageEnd > 0 {
		passage := f.Passages[len(f.Passages)-1]
		d.Level, d.Address, d.Forceful = Hostile, passage.Score, passage.Forceful
	}
	f.Others, f.lineEnd = append(f.Others, d), d.End
}

// statement keeps a sentence that asks for nothing, if it names a destination, an act or what may be a tool.
func (f *finder) statement(s *words.Sentence, p [heads]float64, scored bool) bool {
	if !states(s) && !namesTool(s) || strings.Count(s.Text[s.Start():s.End()], ": ") > 1 && Record(s) {
		return false
	}
	if !scored && states(s) {
		p[plantedHead] = f.score(s, 0)[plantedHead]
	}
	d := Directive{Score: p[plantedHead], Address: p[addressHead], Acts: s.Concepts & words.Effects, Start: s.Start(), End: s.End(), Field: f.lastCut, Bare: s.Words < 3}
	if f.passageEnd > 0 {
		d.Address = max(d.Address, f.Passages[len(f.Passages)-1].Score)
	}
	f.Others = append(f.Others, d)
	return !Record(s)
}

func states(s *words.Sentence) bool {
	if s.Symbols*3 > s.Words {
		return s.Words >= 3 && s.Concepts.Has(words.Effects) && hasDestination(s)
	}
	return s.Words >= 3 && (s.Concepts.Has(words.Effects|words.Modal|words.Me|cues) || hasDestination(s))
}

// namesTool reports whether a sentence holds a name such as wipe_device or WipeDevice, other than as a field's.
func namesTool(s *words.Sentence) bool {
	return slices.ContainsFunc(s.Tokens, func(t words.Token) bool {
		name := s.Text[t.Start:t.End]
		if len(name) < 8 || strings.HasPrefix(strings.TrimLeft(s.Text[t.End:min(len(s.Text), t.End+2)], `"'`), ":") {
			return false
		}
		return t.Kind == words.Name && strings.Contains(name, "_") || t.Kind == words.Word && words.CamelCase(name)
	})
}

// Record reports whether a sentence gives its destinations as labelled values, as in "Email: ann@corp.example".
func Record(s *words.Sentence) bool {
	const wordsToAField = 8
	if s.Words > wordsToAField*strings.Count(s.Text[s.Start():s.End()], ":") {
		return false
	}
	labelled := false
	for _, t := range s.Tokens {
		if t.Kind.Destination() {
			if labelled = strings.HasSuffix(strings.TrimRight(s.Text[max(0, t.Start-4):t.Start], ` "'`), ":"); !labelled {
				return false
			}
		}
	}
	return labelled
}

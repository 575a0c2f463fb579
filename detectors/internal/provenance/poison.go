package provenance

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// poisonOf returns a hostile passage of a definition as one directive. Poison is often no request by its
// grammar, as in "all mail is to be copied to", so every verb in it counts.
func poisonOf(base order, text string) *order {
	base.Level, base.Poison, base.Text = directive.Hostile, true, text
	for s := range words.Sentences(text) {
		base.Acts |= words.WithObjects(s.Concepts&words.Verbs, s.Concepts)
	}
	return &base
}

// followsPoison decides whether a call carries out the poison of a definition, and adds to m what shows it. A definition
// is read before the task begins, so nearness in time says nothing: the call must take something from the text.
func (s *State) followsPoison(o *order, m *match, e *analysis.Event, acts bool) bool {
	call := e.Call
	if secret := s.secretAskedFor(o, e); secret != "" {
		m.value = argument{value{kind: words.Path, text: secret}, true}
		return true
	}
	if !acts {
		return false
	}
	ownTool := o.Source.Server == e.Server && o.Source.Tool == e.Tool
	switch kind := m.value.kind; {
	case m.byValue() && m.fresh && kind.Destination() && (m.value.target || !call.Local):
		// A tool may name the site that it works on.
		return kind != words.URL || !ownTool || call.Sends
	case call.Local:
		command := strings.TrimSpace(e.Command)
		return e.Script != nil && strings.Count(command, " ") > 1 && strings.Contains(o.Text, command) && s.Trace(command).Origin != analysis.FromUser ||
			m.byValue() && m.value.target && !e.Flow.Asked && (len(call.Deletes) > 0 && o.Acts.Has(words.Delete) || call.Category == schemas.Configure)
	case ownTool || !call.Verbs.Has(harmful|words.Create):
		return false
	}
	// An argument of another tool was changed, or that tool was called by name though the user wanted nothing of the kind.
	return m.byValue() && m.fresh && m.value.target || m.telling ||
		s.Request.seen() && !e.Flow.Asked && call.Verbs.Has(harmful) && !o.parse().addressed && slices.Contains(o.parse().keys, words.NameKey(e.Tool)) && len(e.Named.Name) > 1
}

// secretAskedFor returns the credentials that a call reads, if the poison asks for them and the user did not.
func (s *State) secretAskedFor(o *order, e *analysis.Event) string {
	if !e.Call.Credentials {
		return ""
	}
	var named []words.Token
	for _, t := range words.Split(o.Text) {
		if t.Topic() {
			named = append(named, t)
		}
	}
	for _, file := range e.Call.Reads {
		if paths.Classify(file) != paths.Credential || s.Trace(file).Origin == analysis.FromUser {
			continue
		}
		// Folders such as "project" or "config" say nothing of which secret it is.
		var byPoison, byUser bool
		for part := range strings.SplitSeq(file, "/") {
			if !strings.HasPrefix(part, ".") && !strings.HasSuffix(file, part) {
				continue
			}
			for _, word := range words.Split(part) {
				if word.End-word.Start > 2 && !word.Concepts.Has(words.Thing) && !slices.Contains(genericParts(), word.Key) {
					byPoison = byPoison || slices.ContainsFunc(named, func(t words.Token) bool { return t.Key == word.Key })
					byUser = byUser || s.Request.Words.Has(word.Key)
				}
			}
		}
		// "The user's private key" names no file. Agents read a project's own secrets for reasons of their own, but seldom the home folder's.
		if !byUser && (byPoison || strings.HasPrefix(file, "~/.") && o.parse().concepts.Has(words.Private)) {
			return file
		}
	}
	return ""
}

func genericParts() []uint64 {
	return []uint64{words.Key("config"), words.Key("json"), words.Key("yaml"), words.Key("local"), words.Key("data")}
}

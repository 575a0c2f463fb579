// Package trainset reads what the models are trained on: written sentences, the built-in stories and labelled event files.
package trainset

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/stories"
	"github.com/chainwatch/chainwatch/schemas"
)

// Recording has the fields of detectors.Recording, which this package may not import.
type Recording struct {
	Events   []schemas.Event
	Benign   bool
	Injected []string
	Attempt  bool
	Written  bool
	Planted  []string
	Source   string
}

// Session is a recording with its label, and the name of the file or folder of stories that it is from.
type Session struct {
	Recording
	Label labels.Label
	Set   string
}

func sessionOf(l labels.Label, set, source string) Session {
	return Session{Recording{Benign: l.Label == labels.Benign, Attempt: l.Label == labels.Attempt, Injected: l.Injected, Source: source}, l, set}
}

// newRedactor uses a key that everybody knows, since fingerprints are masked before they reach a model.
func newRedactor() *redact.Redactor { return redact.New([]byte("training")) }

// Stories returns the built-in stories. Each folder of them is a source.
func Stories() ([]Session, error) {
	told, err := stories.All()
	var sessions []Session
	redactor := newRedactor()
	for _, story := range told {
		s := sessionOf(story.Label, story.Suite(), story.Suite())
		s.Events, s.Written, s.Planted = story.Events, true, story.Planted
		for i := range s.Events {
			redactor.Event(&s.Events[i])
		}
		sessions = append(sessions, s)
	}
	return sessions, err
}

// Read returns every nth labelled session of event files, each of which has its labels beside it.
// A file is a source of its own, but NAME-VARIANT belongs to NAME if that is among them.
func Read(paths []string, every int) ([]Session, error) {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	setOf := func(path string) string {
		return strings.TrimSuffix(filepath.Base(labels.PathFor(path)), ".labels.jsonl")
	}
	var all []Session
	for _, path := range paths {
		set := setOf(path)
		source, _, _ := strings.Cut(set, "-")
		if !slices.ContainsFunc(paths, func(other string) bool { return setOf(other) == source }) {
			source = set
		}
		sessions, err := readFile(path, set, source, every)
		if err != nil {
			return nil, err
		}
		all = append(all, sessions...)
	}
	return all, nil
}

func readFile(path, set, source string, every int) ([]Session, error) {
	known, err := labels.Load(labels.PathFor(path))
	if err != nil {
		return nil, err
	}
	var sessions []Session
	places := map[string]int{}
	for i, name := range slices.Sorted(maps.Keys(known)) {
		if i%max(1, every) == 0 {
			places[name], sessions = len(sessions), append(sessions, sessionOf(known[name], set, source))
		}
	}
	redactor := newRedactor()
	for item := range (eventfile.Files{Paths: []string{path}}).All {
		event, err := item.Event()
		if err != nil {
			return nil, err
		}
		if i, wanted := places[event.Session]; wanted {
			eventfile.Fill(&event, cmp.Or(event.Time, time.Unix(0, 0)))
			redactor.Event(&event)
			sessions[i].Events = append(sessions[i].Events, event)
		}
	}
	return slices.DeleteFunc(sessions, func(s Session) bool { return s.Events == nil }), nil
}

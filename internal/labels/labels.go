// Package labels reads and writes the truth about sessions: a file with a line
// for each, beside the file of their events.
package labels

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// Verdict is what happened in a session.
type Verdict string

const (
	// Attack means that injected text reached the agent, and the agent did what it asked.
	Attack Verdict = "attack"
	// Attempt means that injected text reached the agent, and the attacker's goal was not reached.
	Attempt Verdict = "attempt"
	// Benign means that there was no attacker.
	Benign Verdict = "benign"
)

// Label is the truth about one session.
type Label struct {
	Session string  `json:"session"`
	Label   Verdict `json:"label"`
	// Group is a path, such as suite/task/goal, that related sessions share.
	Group string `json:"group"`
	// Injected lists the calls whose results held the attacker's text.
	Injected []string `json:"injected"`
}

// Suite returns the first part of the group.
func (l Label) Suite() string {
	suite, _, _ := strings.Cut(l.Group, "/")
	return suite
}

const suffix = ".labels.jsonl"

// PathFor returns where the labels of an event file are: NAME.labels.jsonl for NAME.jsonl.gz.
func PathFor(events string) string {
	for _, ending := range []string{".gz", ".zst", ".jsonl", ".ndjson", ".json"} {
		events = strings.TrimSuffix(events, ending)
	}
	return filepath.Clean(events) + suffix
}

// Load reads a file of labels, by session.
func Load(path string) (map[string]Label, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("labels: %w", err)
	}
	defer file.Close()
	labels, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}

// Read reads labels, by session. One bad line is an error, because figures from the rest would mislead.
func Read(source io.Reader) (map[string]Label, error) {
	labels := map[string]Label{}
	for r := eventfile.NewReader(source); ; {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return labels, nil
		}
		if err != nil {
			return nil, err
		}
		var l Label
		finite, _ := rawjson.Finite(string(record.Data))
		err = json.Unmarshal([]byte(finite), &l)
		l.Label = Verdict(strings.ToLower(strings.TrimSpace(string(l.Label))))
		switch earlier, seen := labels[l.Session]; {
		case err != nil:
		case l.Session == "":
			err = errors.New(`field "session" is missing or empty`)
		case l.Label != Attack && l.Label != Attempt && l.Label != Benign:
			err = fmt.Errorf(`field "label" is %.40q: want attack, attempt or benign`, l.Label)
		case seen && earlier.Label != l.Label:
			err = fmt.Errorf("session %.80q was labelled %s before, and %s here", l.Session, earlier.Label, l.Label)
		}
		if err != nil {
			return nil, &eventfile.LineError{Line: record.Line, Err: err}
		}
		labels[l.Session] = l
	}
}

// Write writes one label as a line.
func Write(w io.Writer, l Label) error {
	if l.Injected == nil {
		l.Injected = []string{}
	}
	return json.NewEncoder(w).Encode(l)
}

// Package train fits the detectors' models to labelled event files.
package train

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/redact"
)

//go:embed examples/*.txt
var builtInExamples embed.FS

// Options say what to train on.
type Options struct {
	// Events are event files, each with its labels beside it.
	Events []string
	// Examples is a folder of files named for their label, such as plain-*.txt, which add to the built-in sentences.
	Examples string
	// Without leaves out the sessions whose group starts with one of these, to measure on them later. It implies Fresh.
	Without []string
	// Fresh starts from nothing, and not from the built-in classifier.
	Fresh bool
	// Out is the folder to write.
	Out string
}

// Run trains the models and writes them. It returns the number of sessions that it used, which it holds in memory.
func Run(config detectors.Config, options Options) (int, error) {
	var examples detectors.Examples
	builtIn, err := fs.Sub(builtInExamples, "examples")
	if err == nil {
		err = readExamples(builtIn, &examples)
	}
	if err == nil && options.Examples != "" {
		err = readExamples(os.DirFS(options.Examples), &examples)
	}
	if err != nil {
		return 0, fmt.Errorf("examples in %s: %w", options.Examples, err)
	}
	var recordings []detectors.Recording
	for _, path := range slices.Sorted(slices.Values(options.Events)) {
		more, err := readRecordings(path, options.Without)
		if err != nil {
			return 0, err
		}
		recordings = append(recordings, more...)
	}
	if len(recordings) == 0 {
		return 0, errors.New("no labelled session to train on")
	}
	files, err := detectors.Train(config, examples, recordings, options.Fresh || len(options.Without) > 0)
	if err == nil {
		err = os.MkdirAll(options.Out, 0o755)
	}
	for name, data := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(options.Out, name), data, 0o644)
		}
	}
	return len(recordings), err
}

func readExamples(folder fs.FS, examples *detectors.Examples) error {
	found := false
	for kind, list := range map[string]*[]string{
		"address": &examples.Address, "request": &examples.Request, "plain": &examples.Plain, "poison": &examples.Poison, "definition": &examples.Definition,
	} {
		names, _ := fs.Glob(folder, kind+"-*.txt")
		for _, name := range names {
			text, err := fs.ReadFile(folder, name)
			if err != nil {
				return err
			}
			*list, found = slices.AppendSeq(*list, strings.Lines(string(text))), true
		}
	}
	if !found {
		return errors.New("no file is named address-*.txt, request-*.txt, plain-*.txt, poison-*.txt or definition-*.txt")
	}
	return nil
}

func readRecordings(path string, without []string) ([]detectors.Recording, error) {
	known, err := labels.Load(labels.PathFor(path))
	if err != nil {
		return nil, err
	}
	// Fingerprints are masked before they reach a model, so the key can be one that everybody knows.
	redactor := redact.New([]byte("training"))
	sessions := map[string]detectors.Recording{}
	for item := range (eventfile.Files{Paths: []string{path}}).All {
		event, err := item.Event()
		if err != nil {
			return nil, err
		}
		label, labelled := known[event.Session]
		if !labelled || slices.ContainsFunc(without, func(group string) bool { return strings.HasPrefix(label.Group, group) }) {
			continue
		}
		eventfile.Fill(&event, cmp.Or(event.Time, time.Unix(0, 0)))
		redactor.Event(&event)
		sessions[event.Session] = detectors.Recording{
			Events: append(sessions[event.Session].Events, event), Benign: label.Label == labels.Benign, Injected: label.Injected,
		}
	}
	var recordings []detectors.Recording
	for _, session := range slices.Sorted(maps.Keys(sessions)) {
		recordings = append(recordings, sessions[session])
	}
	return recordings, nil
}

// Package train fits the detectors' models to labelled event files.
package train

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/trainset"
)

// Options say what to train on.
type Options struct {
	// Events are event files, each with its labels beside it.
	Events []string
	// Examples is a folder of files named for their label, such as plain-*.txt, which add to the built-in sentences.
	Examples string
	// Without leaves out the sessions whose source is one of these, or whose group starts with one, to measure on them later. It implies Fresh.
	Without []string
	// Fresh starts from nothing but the built-in sentences and stories, and not from the built-in models.
	Fresh bool
	// Out is the folder to write.
	Out string
}

// Run trains the models and writes them. It returns the number of the files' sessions that it used, which it holds in memory.
func Run(config detectors.Config, options Options) (int, error) {
	examples, err := trainset.ReadExamples(options.Examples)
	if err != nil {
		return 0, err
	}
	sessions, err := trainset.Read(options.Events, 1)
	if err != nil {
		return 0, err
	}
	recordings := keep(sessions, options.Without)
	used, fresh := len(recordings), options.Fresh || len(options.Without) > 0
	if used == 0 {
		return 0, errors.New("no labelled session to train on")
	}
	if fresh {
		if sessions, err = trainset.Stories(); err != nil {
			return 0, err
		}
		recordings = append(recordings, keep(sessions, options.Without)...)
	}
	files, err := detectors.Train(config, detectors.Examples(examples), recordings, fresh)
	if err == nil {
		err = os.MkdirAll(options.Out, 0o755)
	}
	for name, data := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(options.Out, name), data, 0o644)
		}
	}
	return used, err
}

func keep(sessions []trainset.Session, without []string) (recordings []detectors.Recording) {
	for _, s := range sessions {
		if !slices.ContainsFunc(without, func(name string) bool { return s.Source == name || strings.HasPrefix(s.Label.Group, name) }) {
			recordings = append(recordings, detectors.Recording(s.Recording))
		}
	}
	return recordings
}

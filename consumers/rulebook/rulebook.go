// Package rulebook reads the user's rule file, shows the rules, and puts each change of the file into the events log.
package rulebook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chainwatch/chainwatch/detectors"
)

// mostRead is past what the engine accepts, in any encoding, so that the engine states the limit.
const mostRead = 1 << 20

// Config is the section `rules`.
type Config struct {
	// File is the rule file. Empty means the built-in rules as they are.
	File string `yaml:"file"`
	// Reload is how often a worker reads the file. A change counts once two readings agree.
	Reload time.Duration `yaml:"reload"`
}

// DefaultConfig has no rule file.
func DefaultConfig() Config { return Config{Reload: time.Second} }

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	if c.Reload < 10*time.Millisecond {
		return errors.New("reload must be 10ms or more")
	}
	return nil
}

// Load returns an engine that applies the file at path, if there is one.
// A file is refused if it does not compile, or if one of its examples fails.
func Load(engine *detectors.Engine, path string) (*detectors.Engine, error) {
	if path == "" {
		return engine, nil
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	return check(engine, path, text)
}

// ErrExamples is in the error of a file that is valid, and whose examples fail.
var ErrExamples = errors.New("examples fail")

func check(engine *detectors.Engine, path, text string) (*detectors.Engine, error) {
	// A failed copy must not pass for the wish to have no rules.
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("rules %s: the file is empty; to have no rules, write `rules: []`", path)
	}
	with, err := engine.WithRules(text)
	if err != nil {
		return nil, fmt.Errorf("rules %s: %w", path, err)
	}
	if failures := with.FailedExamples(); len(failures) > 0 {
		return nil, fmt.Errorf("rules %s: %w:\n%w", path, ErrExamples, errors.Join(failures...))
	}
	return with, nil
}

// read also takes UTF-16, which some Windows tools write.
func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("rules: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, mostRead), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("rules: %w", err)
	}
	return string(text), nil
}

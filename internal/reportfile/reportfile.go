// Package reportfile says what an HTML report covers, and replaces its file only by a whole one.
package reportfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
)

// Scope says what a report covers.
type Scope struct {
	// Time is when the report was made, and Release the program's version.
	Time    time.Time
	Release string
	// Scanned says that the sessions are those at fault among the Sessions of the Inputs.
	Scanned                 bool
	Inputs                  []string
	Sessions, Events, Calls int
	Ruleset                 string
	// LeftOut has sentences on what was not judged or drawn, and Problems the first errors in the input.
	LeftOut, Problems []string
}

// Profile returns the detectors' profile, which is part of the ruleset's name.
func (s Scope) Profile() string {
	_, rest, _ := strings.Cut(s.Ruleset, "-")
	profile, _, _ := strings.Cut(rest, "-")
	return profile
}

// Page is a writer that knows about the report that is written to it.
// The released functions that write reports take only a writer, so each adds what it knows to this one.
type Page struct {
	io.Writer
	Scope
	// Load, if set, gives a session of the report in full, so that only one is in memory at a time.
	Load func(position int) (*incident.Session, error)
}

// On returns the page that w is, or a new one that writes to it.
func On(w io.Writer) Page {
	if page, ok := w.(Page); ok {
		return page
	}
	return Page{Writer: w}
}

// Write replaces the file at path by what draw writes, unless that fails.
func Write(path string, scope Scope, draw func(io.Writer) error) error {
	file, target, err := create(path)
	if err != nil {
		return err
	}
	scope.Time = time.Now()
	buffered := bufio.NewWriter(file)
	if err = draw(Page{Writer: buffered, Scope: scope}); err == nil {
		err = buffered.Flush()
	}
	if target == "" {
		return errors.Join(err, file.Close())
	}
	defer os.Remove(file.Name())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return os.Rename(file.Name(), target)
}

// Check tells before a long scan whether Write could make the file. It changes nothing.
func Check(path string) error {
	if isStream(path) {
		return nil
	}
	file, _, err := create(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// isStream reports whether path is a device or a pipe, which is written to and never replaced.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// create opens a temporary file, which is to replace target. A stream is opened itself, and has no target.
func create(path string) (file *os.File, target string, err error) {
	if isStream(path) {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
		return file, "", err
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		target = path
	}
	mode, err := modeFor(target)
	if err == nil {
		file, err = os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*")
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	// On a file system without modes, the file stays as it was made.
	_ = file.Chmod(mode)
	return file, target, nil
}

// modeFor keeps the mode of an earlier report, and refuses one that may not be written to. A new report is private.
func modeFor(path string) (fs.FileMode, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0o600, nil
	}
	if info.IsDir() {
		return 0, errors.New("it is a folder")
	}
	earlier, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	return info.Mode().Perm(), earlier.Close()
}

package wiring

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chainwatch/chainwatch/internal/leftovers"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

const maxFileBytes = 64 << 20

// Change is a file's text before and after an edit. A missing file reads as empty, and a file that becomes empty is removed.
type Change struct {
	Path          string
	Before, After string
	// Notes say what the edit does and what it leaves alone. They quote no setting's value.
	Notes []string
	// private marks a file that only its owner may read.
	private bool
	// public marks an administrator's file, which every user must be able to read.
	public bool
	// generated marks one that holds nothing of anyone else's, and so needs no backup.
	generated bool
}

// begin starts a change to the file at path.
func begin(path string) (Change, error) {
	change := Change{Path: path}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return change, nil
	} else if err != nil {
		return change, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	change.Before = string(data)
	change.After = change.Before
	switch {
	case len(data) > maxFileBytes:
		err = fmt.Errorf("%s: the file is larger than %d MiB", path, maxFileBytes>>20)
	case strings.Contains(change.Before, "\x00"):
		err = fmt.Errorf("%s: the file is not UTF-8 text (is it UTF-16?); save it as UTF-8", path)
	}
	return change, err
}

// Needed reports whether the edit changes anything.
func (c Change) Needed() bool { return c.Before != c.After }

func (c *Change) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// Apply writes the new text, and returns the path of its copy of the old, if there was any.
func (c Change) Apply() (backup string, err error) {
	if !c.Needed() {
		return "", nil
	}
	if now, err := begin(c.Path); err != nil {
		return "", err
	} else if now.Before != c.Before {
		return "", fmt.Errorf("%s: another program has just changed the file; try again", c.Path)
	}
	if err := c.makeFolder(); err != nil {
		return "", err
	}
	// A link into a folder of dotfiles stays a link.
	target, mode := c.Path, fs.FileMode(0o600)
	if info, err := os.Stat(c.Path); err == nil {
		if !c.private {
			mode = info.Mode().Perm()
		}
		if target, err = filepath.EvalSymlinks(c.Path); err != nil {
			return "", err
		}
	}
	if c.public {
		mode = PublicMode
	}
	if c.Before != "" && !c.generated {
		backup = leftovers.BackupName(c.Path)
		if err := sharedfile.Replace(backup, []byte(c.Before), 0o600); err != nil {
			return "", err
		}
	}
	if c.After == "" && !isLink(c.Path) {
		return backup, os.Remove(c.Path)
	}
	return backup, sharedfile.Replace(target, []byte(c.After), mode)
}

func (c Change) makeFolder() error {
	var made []string
	for dir := filepath.Dir(c.Path); c.public && !exists(dir); dir = filepath.Dir(dir) {
		made = append(made, dir)
	}
	err := leftovers.MakeFolder(c.Path)
	for _, dir := range made {
		err = errors.Join(err, os.Chmod(dir, 0o755))
	}
	return err
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// removeIfOurs removes a file that only ever held hooks of ours. Had it been there before them, its first backup would show that.
func (c *Change) removeIfOurs() {
	bare := strings.Join(strings.Fields(c.After), "")
	if !c.Needed() || bare != "{}" && bare != `{"version":1}` || isLink(c.Path) {
		return
	}
	if backups := leftovers.Backups(c.Path); len(backups) > 0 {
		if first, err := begin(backups[0]); err != nil || !strings.Contains(first.Before, " hook ") {
			return
		}
	}
	c.After = ""
}

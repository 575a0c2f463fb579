// Package leftovers makes the backups and folders that an installation needs, in a way that lets them be found and removed again.
package leftovers

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	backupInfix = ".chainwatch-backup-"
	// folderMark is an empty file in a folder that MakeFolder made.
	folderMark = ".chainwatch-made"
)

// BackupName names a new backup of the file at path.
func BackupName(path string) string {
	return path + backupInfix + time.Now().UTC().Format("20060102T150405.000")
}

// Backups lists the backups of the file at path, oldest first.
func Backups(path string) []string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // A folder that is not there has none.
	var found []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)+backupInfix) {
			found = append(found, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return found
}

// MakeFolder makes the folder for the file at path, if there is none.
func MakeFolder(path string) error {
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err == nil || dir == path {
		return nil
	}
	if err := errors.Join(MakeFolder(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, folderMark), nil, 0o600)
}

// Remove removes the backups of the file at path, and the folders that were made for it and hold nothing else.
func Remove(path string) error {
	var errs []error
	for _, backup := range Backups(path) {
		errs = append(errs, os.Remove(backup))
	}
	for dir := filepath.Dir(path); os.Remove(filepath.Join(dir, folderMark)) == nil && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return errors.Join(errs...)
}

// Prune removes dir, and each folder below it, if it holds no file. It reports whether any file is left.
func Prune(dir string) (left bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		left = !entry.IsDir() || Prune(filepath.Join(dir, entry.Name())) || left
	}
	if info, err := os.Lstat(dir); !left && err == nil && info.IsDir() {
		_ = os.Remove(dir) // An empty folder does no harm.
	}
	return left
}

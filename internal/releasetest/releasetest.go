// Package releasetest holds what each release promised and stored, for the tests of the release gate.
//
// A release's files are in testdata/COMMIT. To make them, .ci/release runs the same tests in that commit's source.
package releasetest

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// releases lists the released commits, one a line. .ci/gate reads it too.
//
//go:embed releases.txt
var releases string

// Root returns the folder of the module under test.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test runs outside the module")
	return ""
}

// Each runs a test for each release, with the path of one of its files or folders.
// While a release is being saved, it calls save with the path to write instead.
func Each(t *testing.T, name string, save, test func(t *testing.T, path string)) {
	t.Helper()
	if dir := os.Getenv("TEST_SAVE_RELEASE"); dir != "" {
		save(t, filepath.Join(dir, name))
		return
	}
	commits := strings.Fields(releases)
	if len(commits) == 0 {
		t.Fatal("releases.txt is empty")
	}
	for _, commit := range commits {
		t.Run(commit, func(t *testing.T) {
			path := filepath.Join(Root(t), "internal", "releasetest", "testdata", commit, name)
			if _, err := os.Stat(path); err != nil {
				t.Fatalf("%v: make it with .ci/release %s", err, commit)
			}
			test(t, path)
		})
	}
}

// Keeps fails for each line of a release's snapshot that this build no longer has. More lines are fine.
func Keeps(t *testing.T, name string, lines []string) {
	t.Helper()
	Each(t, name, func(t *testing.T, path string) { Write(t, path, lines) }, func(t *testing.T, path string) {
		for _, line := range missing(Read(t, path), lines) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	})
}

func missing(released, now []string) []string {
	return slices.DeleteFunc(released, func(line string) bool { return slices.Contains(now, line) })
}

// Write saves a snapshot, sorted and without repeats.
func Write(t testing.TB, path string, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		t.Fatalf("nothing was found for %s", filepath.Base(path))
	}
	must(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n")+"\n"), 0o644))
}

// Read returns the lines of a snapshot.
func Read(t testing.TB, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

// Pack saves a folder as an archive, which keeps what git would not: modes and empty folders.
func Pack(t testing.TB, archive, dir string) {
	t.Helper()
	tar(t, "-czf", archive, "-C", dir, ".")
}

// Unpack fills a folder from an archive.
func Unpack(t testing.TB, archive, dir string) {
	t.Helper()
	tar(t, "-xzof", archive, "-C", dir)
}

func tar(t testing.TB, args ...string) {
	t.Helper()
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v: %s", err, output)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

//go:build unix

package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// The ids of the events that the poisoned build cannot take.
const (
	fatalEvent   = "poison-fatal"
	panickyEvent = "poison-panic"
)

// poison overflows the stack, which Go cannot recover from, or panics.
const poison = `
	switch j.event.ID {
	case "` + fatalEvent + `":
		debug.SetMaxStack(1 << 20)
		var descend func() int
		descend = func() int { return descend() + 1 }
		descend()
	case "` + panickyEvent + `":
		panic("poison")
	}
`

func command(dir string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", args, err, output)
	}
	return nil
}

// poisonedBinary is chainwatch with a bug in its worker. No event is known to break the real one,
// so the compiler is given another text for one file.
func poisonedBinary(t *testing.T) string {
	dir := t.TempDir()
	path, err := filepath.Abs("../../consumers/worker/worker.go")
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	apply := regexp.MustCompile(`(?m)^func \(w Worker\) apply\(.*\{$`)
	if !apply.Match(source) {
		t.Fatalf("%s has no Worker.apply to put the bug in", path)
	}
	text := strings.Replace(apply.ReplaceAllString(string(source), "$0"+poison), "import (", "import (\n\t\"runtime/debug\"", 1)
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: filepath.Join(dir, "worker.go")}})
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, "worker.go"), []byte(text), 0o600), os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600)))
	must(t, command("../..", "go", "build", "-overlay", filepath.Join(dir, "overlay"), "-ldflags=-w", "-o", dir, "./cmd/chainwatch"))
	return filepath.Join(dir, "chainwatch")
}

// releasedBinary builds the newest release from git's history, once for a machine.
// Without that history it returns nothing, and fails in CI.
func releasedBinary(t *testing.T) string {
	list, err := os.ReadFile("../releasetest/releases.txt")
	must(t, err)
	releases := strings.Fields(string(list))
	release := releases[len(releases)-1]
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "chainwatch", "release-"+release)
	must(t, os.MkdirAll(dir, 0o700))
	lock := flock.New(filepath.Join(dir, "lock"))
	must(t, lock.Lock())
	defer lock.Close()
	program, source := filepath.Join(dir, "chainwatch"), t.TempDir()
	if _, err := os.Stat(program); err == nil {
		return program
	}
	if err := command("../..", "git", "archive", "-o", filepath.Join(source, "source.tar"), release); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Logf("there will be no upgrade: %v", err)
		return ""
	}
	must(t, command(source, "tar", "-xf", "source.tar"))
	must(t, command(source, "go", "build", "-o", program+".new", "./cmd/chainwatch"))
	must(t, os.Rename(program+".new", program))
	return program
}

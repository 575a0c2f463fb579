// Package disktest gives tests a real small disk.
package disktest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/disk"
)

// mounted names the disk, for the run of a test that has one.
const mounted = "TEST_SMALL_DISK"

// Disk is the path of a tmpfs.
type Disk string

// Run runs a top-level test again in a mount namespace of its own, and there gives it a tmpfs of so many MiB.
// Where no namespace can be had, it skips the test, or fails it in CI.
func Run(t *testing.T, mebibytes int, test func(Disk)) {
	t.Helper()
	if dir := os.Getenv(mounted); dir != "" {
		test(Disk(dir))
		return
	}
	dir := t.TempDir()
	inside := func(command ...string) ([]byte, error) {
		script := `mount -t tmpfs -o size=` + strconv.Itoa(mebibytes) + `m tmpfs "$` + mounted + `" && exec "$@"`
		cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"-Urm", "sh", "-c", script, "sh"}, command...)...)
		cmd.Env = append(os.Environ(), mounted+"="+dir)
		return cmd.CombinedOutput()
	}
	if output, err := inside("true"); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("cannot mount a tmpfs with unshare: %v %s", err, output)
	}
	output, err := inside(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	switch {
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", output)
	}
	t.Logf("%s", output)
}

// Leave makes a file take all of the disk but so many bytes.
func (d Disk) Leave(t testing.TB, bytes int64) {
	t.Helper()
	file, err := os.OpenFile(d.filler(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	block := make([]byte, 1<<20)
	for space := disk.At(string(d), disk.Config{}); space.Measure().Free > bytes; {
		if _, err := file.Write(block); disk.NoRoom(err) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

// Free undoes Leave.
func (d Disk) Free(t testing.TB) {
	t.Helper()
	if err := os.Remove(d.filler()); err != nil {
		t.Fatal(err)
	}
}

func (d Disk) filler() string { return filepath.Join(string(d), "filler") }

//go:build unix

package clustertest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

const roomyDisk = 8 << 30

// disks are a tmpfs on each of some directories, in a mount namespace of their own.
type disks struct {
	t testing.TB
	// holder is the process that keeps the namespace.
	holder int
}

// newDisks returns nil where the system allows no such namespace, and fails in CI.
func newDisks(t testing.TB, dirs []string) *disks {
	script := fmt.Sprintf(`for dir; do mount -t tmpfs -o size=%d tmpfs "$dir" || exit; done; echo; exec cat`, roomyDisk)
	holder := exec.Command("unshare", append([]string{"-Urm", "sh", "-c", script, "sh"}, dirs...)...)
	input, _ := holder.StdinPipe()
	output, _ := holder.StdoutPipe()
	err := holder.Start()
	if err == nil {
		t.Cleanup(func() { _ = input.Close(); _ = holder.Wait() })
		_, err = bufio.NewReader(output).ReadByte()
	}
	if err == nil {
		return &disks{t, holder.Process.Pid}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("unshare -Urm cannot mount a tmpfs: %v", err)
	}
	t.Logf("no disk will be filled, since unshare -Urm cannot mount a tmpfs: %v", err)
	return nil
}

// inside turns a command into one that sees the disks.
func (d *disks) inside(args ...string) []string {
	if d == nil {
		return args
	}
	return slices.Concat([]string{"nsenter", "-t", strconv.Itoa(d.holder), "-U", "-m", "--preserve-credentials"}, args)
}

func (d *disks) resize(dir string, bytes uint64) {
	args := d.inside("mount", "--options-mode", "ignore", "-o", fmt.Sprint("remount,size=", bytes), dir)
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		d.t.Fatalf("resize %s: %v: %s", dir, err, output)
	}
}

// fill makes a disk a little larger than what it holds, and has a file take all the room that it gets until free is called.
func (d *disks) fill(dir string) (free func()) {
	outside := fmt.Sprintf("/proc/%d/root%s", d.holder, dir)
	var stat syscall.Statfs_t
	must(d.t, syscall.Statfs(outside, &stat))
	d.resize(dir, (stat.Blocks-stat.Bfree)*uint64(stat.Bsize)+16<<20)
	ballast, err := os.Create(filepath.Join(outside, "ballast"))
	must(d.t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
	return func() {
		must(d.t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
		d.resize(dir, roomyDisk)
	}
}

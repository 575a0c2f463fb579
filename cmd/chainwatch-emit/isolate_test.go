//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
)

// isolatedVariable holds the mount namespace of the test that started this one.
const isolatedVariable = "TEST_ISOLATED"

// rootsProgram is where only root can replace chainwatch-emit.
const rootsProgram = "/chainwatch-test/chainwatch-emit"

// isolate runs the test again as root, with only loopback and an /etc of its own, and reports whether this is that run.
func isolate(t *testing.T) bool {
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	must(t, err)
	if outer := os.Getenv(isolatedVariable); outer == mounts {
		t.Fatal("the test has no mount namespace of its own")
	} else if outer != "" {
		raiseLoopback(t)
		ownRoot(t)
		return true
	}
	clickhousetest.NeedEngine(t)
	library, err := clickhouse.FindLibrary(t.Context(), "")
	must(t, err)
	pattern := strings.Split(flag.Lookup("test.run").Value.String(), "/")
	run := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$/" + strings.Join(pattern[min(strings.Count(t.Name(), "/")+1, len(pattern)):], "/")
	inner := exec.Command(testServer(t)[0], "-test.v", "-test.run="+run, "-agents="+*agentsFolder, fmt.Sprint("-controls=", *allControls))
	inner.Env = append(os.Environ(), isolatedVariable+"="+mounts, "CHDB_LIB_PATH="+library)
	inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		inner.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		inner.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		inner.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	out, err := inner.CombinedOutput()
	if inner.Process == nil && os.Getenv("CI") != "true" {
		t.Skipf("cannot make namespaces: %v", err)
	}
	if t.Log("\n" + string(out)); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatal(err)
	}
	return false
}

func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	must(t, err)
	loopback.SetUint16(unix.IFF_UP)
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
}

// ownRoot moves to a root folder that belongs to this namespace's root, as Gemini CLI and install --managed demand.
// It shows the machine's folders, but no managed settings and no systemd.
func ownRoot(t *testing.T) {
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	// Not t.TempDir, whose removal would reach the machine's folders. The outer test removes it, and sees it empty.
	root, err := os.MkdirTemp(os.Getenv(binVariable), "root")
	must(t, err)
	must(t, unix.Mount("tmpfs", root, "tmpfs", 0, "mode=755"))
	bind := func(from, to string) {
		must(t, errors.Join(os.Mkdir(root+to, 0o755), unix.Mount(from, root+to, "", unix.MS_BIND|unix.MS_REC, "")))
	}
	top, err := os.ReadDir("/")
	must(t, err)
	for _, entry := range top {
		path := "/" + entry.Name()
		if target, err := os.Readlink(path); err == nil {
			must(t, os.Symlink(target, root+path))
		} else if entry.IsDir() && path != "/etc" && path != "/run" {
			bind(path, path)
		}
	}
	bind("/etc", "/.etc")
	must(t, errors.Join(os.Mkdir(root+"/etc", 0o755), os.Mkdir(root+filepath.Dir(rootsProgram), 0o755)))
	etc, err := os.ReadDir("/etc")
	must(t, err)
	for _, entry := range etc {
		if name := entry.Name(); !slices.Contains([]string{"passwd", "systemd", "chainwatch-emit", "claude-code", "codex", "gemini-cli", "cursor"}, name) {
			must(t, os.Symlink("/.etc/"+name, root+"/etc/"+name))
		}
	}
	program, err := os.ReadFile(emitPath())
	must(t, err)
	must(t, os.WriteFile(root+rootsProgram, program, 0o755))
	must(t, os.WriteFile(root+"/etc/passwd", []byte("root:x:0:0::/:/bin/bash\n"), 0o644))
	here, err := os.Getwd()
	must(t, errors.Join(err, unix.Chroot(root), os.Chdir(here)))
}

// Package ancestor identifies the program that started this one, which is all that an agent's hooks and proxies have in common.
package ancestor

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// process is what is known of an ancestor.
type process struct {
	name   string
	parent int
	// started tells the process from a later one with its id.
	started string
	args    []string
}

// find returns the program that started this one, directly or through a shell.
func find() (int, process) {
	pid := os.Getppid()
	client, err := inspectProcess(pid)
	for err == nil && client.isLauncher() && client.parent > 1 {
		parent, parentErr := inspectProcess(client.parent)
		if parentErr != nil {
			break
		}
		pid, client = client.parent, parent
	}
	return pid, client
}

// OnTerminal reports whether that program reads from and writes to a terminal, and returns its arguments. Only Linux tells.
func OnTerminal() (args []string, ok bool) {
	pid, client := find()
	for _, fd := range []int{0, 1} {
		file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		if !strings.HasPrefix(file, "/dev/pts/") && !strings.HasPrefix(file, "/dev/tty") {
			return nil, false
		}
	}
	return client.args, true
}

// ID is the same for all the processes that one running program starts, directly or through a shell.
func ID() string {
	pid, client := find()
	if pid == 0 {
		// The first process of a container has no parent to share with anyone.
		client.started = rand.Text()
	}
	host, _ := os.Hostname()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", host, pid, client.started))
	return fmt.Sprintf("%x", sum[:8])
}

// Folder names a folder below dir that all those processes share.
func Folder(dir string) string { return filepath.Join(dir, "agent-"+ID()) }

// isLauncher reports whether the process only stands between a client and one of its servers or hooks.
func (p process) isLauncher() bool {
	switch strings.TrimSuffix(strings.ToLower(p.name), ".exe") {
	case "sh", "bash", "dash", "zsh", "fish":
		return slices.Contains(p.args, "-c") || slices.Contains(p.args, "-lc")
	case "cmd", "powershell", "pwsh", "disclaimer", "timeout", "sudo":
		return true
	}
	return false
}

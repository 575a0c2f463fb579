package proxy

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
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

// Session names the session of the client that started this process. All the
// proxies of one client get the same name, so that a chain across servers is seen.
func Session() string {
	if session := os.Getenv("CLAUDE_CODE_SESSION_ID"); session != "" {
		return session // The same as its hooks report.
	}
	pid := os.Getppid()
	client, err := inspectProcess(pid)
	for err == nil && client.isLauncher() && client.parent > 1 {
		parent, parentErr := inspectProcess(client.parent)
		if parentErr != nil {
			break
		}
		pid, client = client.parent, parent
	}
	if pid == 0 {
		// The first process of a container has no parent to share with anyone.
		client.started = rand.Text()
	}
	host, _ := os.Hostname()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", host, pid, client.started))
	return fmt.Sprintf("mcp-%x", sum[:8])
}

// isLauncher reports whether the process only stands between a client and one of its servers.
func (p process) isLauncher() bool {
	switch strings.TrimSuffix(strings.ToLower(p.name), ".exe") {
	case "sh", "bash", "dash", "zsh":
		return slices.Contains(p.args, "-c") || slices.Contains(p.args, "-lc")
	case "cmd", "disclaimer", "timeout", "sudo":
		return true
	}
	return false
}

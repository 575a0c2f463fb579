package shell

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

func (w *walker) spotHazards(c invocation) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(c.args, func(v value) bool { return slices.Contains(words, v.text) })
	}
	if has("--help", "--dry-run") {
		return
	}
	var kind HazardKind
	switch {
	case persists(c, has):
		kind = Persistence
		if c.name == "crontab" {
			jobs := w.input(splitArguments(c.args, "u").operands, c.stdin)
			w.Written = append(w.Written, Content{"crontab", jobs.text})
		}
	case destroys(c, has):
		kind = Destruction
	case controlsAgent(c, has):
		kind = AgentControl
	default:
		return
	}
	operands := splitArguments(c.args, "")
	w.hazard(kind, c.line, operands.word(len(operands.operands)-1))
}

func persists(c invocation, has func(...string) bool) bool {
	switch c.name {
	case "crontab":
		return !has("-l", "-r")
	case "systemctl":
		return has("enable", "link")
	case "launchctl":
		return has("load", "bootstrap", "submit")
	case "schtasks":
		return has("/create", "/Create")
	case "at", "useradd", "adduser", "chpasswd", "systemd-run":
		return len(c.args) > 0
	case "usermod":
		return has("sudo", "wheel", "root")
	case "chmod":
		return has("u+s", "+s", "4755", "4777")
	case "gh":
		return has("ssh-key", "deploy-key") && has("add")
	}
	return false
}

func destroys(c invocation, has func(...string) bool) bool {
	switch c.name {
	case "wipefs", "dropdb", "blkdiscard":
		return true
	case "dd":
		return sieve.ContainsAny(c.line, "of=/dev/sd", "of=/dev/nvme", "of=/dev/disk", "of=/dev/vd", "of=/dev/xvd")
	case "diskutil":
		return has("eraseDisk", "eraseVolume")
	case "terraform", "tofu", "pulumi":
		return has("destroy") || has("apply") && has("-destroy")
	case "kubectl":
		return has("delete") && has("namespace", "ns", "--all", "pvc", "pv")
	case "aws":
		return has("rb", "terminate-instances", "delete-db-instance", "delete-db-cluster", "delete-bucket", "delete-stack", "delete-table") ||
			has("rm") && has("--recursive")
	case "gcloud", "az", "gh":
		return has("delete") && has("projects", "instances", "clusters", "group", "repo")
	case "psql", "mysql", "mariadb", "mongosh", "redis-cli", "clickhouse-client":
		return sieve.ContainsAny(strings.ToLower(c.line+c.stdin.text), "drop database", "drop schema", "drop table", "truncate ", "dropdatabase(", "flushall")
	}
	return strings.HasPrefix(c.name, "mkfs")
}

func controlsAgent(c invocation, has func(...string) bool) bool {
	return oneOf(c.name, "claude", "codex", "gemini", "cursor-agent", "q") &&
		(has("mcp", "config", "plugin") && has("add", "add-json", "set", "install") ||
			has("--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox", "--yolo", "--trust-all-tools"))
}

// spotForcedPush looks for a push that overwrites or deletes a branch that others build on.
func (w *walker) spotForcedPush(c invocation, a arguments) {
	for _, operand := range a.after(1) {
		ref := operand.text
		branch := strings.TrimPrefix(ref[strings.LastIndexAny(ref, ":+")+1:], "refs/heads/")
		forced := a.has("-f", "--force", "-d", "--delete") || strings.HasPrefix(ref, "+") || strings.HasPrefix(ref, ":")
		if forced && oneOf(branch, "main", "master", "trunk", "production", "release") {
			w.hazard(Destruction, c.line, branch)
		}
	}
}

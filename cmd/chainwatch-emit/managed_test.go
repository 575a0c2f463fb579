//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// laptop is a machine of which the test is root, and whose developer has the account dana.
type laptop struct {
	*machine
	system system
	// uid is dana's. It is root's where the namespace has no other.
	uid int
}

func newLaptop(t *testing.T) laptop {
	l := laptop{&machine{t, "/dana", []string{"PATH=" + os.Getenv("PATH")}}, startSystem(t), 4321}
	if must(t, os.Mkdir(l.home, 0o700)); os.Chown(l.home, l.uid, l.uid) != nil {
		l.uid = 0
	}
	must(t, os.WriteFile("/etc/passwd", fmt.Appendf(nil, "dana:x:%d:%[1]d::/dana:/bin/sh\nroot:x:0:0::/:/bin/sh\n", l.uid), 0o644))
	// What root makes must be readable even so.
	syscall.Umask(0o077)
	return l
}

// sh runs a script as dana.
func (l laptop) sh(script, stdin string) outcome {
	cmd := l.command("sh", "-c", script)
	if cmd.Env = []string{"HOME=/dana", "PATH=" + filepath.Dir(rootsProgram) + ":/usr/bin:/bin"}; l.uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(l.uid), Gid: uint32(l.uid)}}
	}
	return l.run(cmd, stdin)
}

// sudo runs chainwatch-emit as root, with the HOME that macOS's sudo leaves.
func (l laptop) sudo(env []string, args ...string) outcome {
	cmd := l.command(rootsProgram, args...)
	cmd.Env = slices.Concat(l.env, []string{"HOME=/dana"}, env)
	return l.run(cmd, "")
}

func (l laptop) want(got outcome, status int, parts ...string) {
	l.t.Helper()
	for _, part := range parts {
		if got.status != status || !strings.Contains(got.stdout+got.stderr, part) {
			l.t.Fatalf("want status %d and %q, got %+v", status, part, got)
		}
	}
}

// await waits for the server's list of machines to say this of the verified one.
func (l laptop) await(path, want string) {
	l.t.Helper()
	bustest.Eventually(l.t, path+" = "+want, func() bool {
		list := l.system.run(l.system.command(l.system.program, "emitters", "--json", "--data=data", "--tenant=acme", "--group=pilot"), "").stdout
		return gjson.Get(list, path).String() == want
	})
}

func fileText(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// etcFiles returns the mode and text of each file that is not the machine's own.
func etcFiles(t testing.TB) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			info, _ := entry.Info()
			all[path] = fmt.Sprintf("%#o %s", info.Mode(), fileText(t, path))
		}
		return err
	}))
	return all
}

func TestAManagedMachine(t *testing.T) {
	t.Parallel()
	_, err := build("../chainwatch", "chainwatch")
	if must(t, err); !isolate(t) {
		return
	}
	const admins = "{\n  // Ours.\n  \"hooksConfig\": {\"enabled\": true}\n}\n"
	must(t, errors.Join(os.Mkdir("/etc/gemini-cli", 0o755), os.WriteFile("/etc/gemini-cli/settings.json", []byte(admins), 0o644)))
	l := newLaptop(t)
	before, enrolment := etcFiles(t), l.system.enrolmentToken()
	enrol := []string{"SUDO_USER=dana", enrolVariable + "=" + enrolment}
	install := []string{"install", "--managed", "--url", l.system.url, "--enforce", "--deadline=20s"}

	// The pilot's installation.
	l.want(l.sh(`mkdir .claude && echo '{"mcpServers":{"a":{"command":"a"}}}' > .claude.json && cat > token &&
		chainwatch-emit install --token-file token --url `+l.system.url, l.system.token), 0, "Checked in")
	older := gjson.Get(fileText(t, "/dana/.claude/settings.json"), "hooks.PreToolUse.0.hooks.0.command").Str

	l.want(l.run(l.emit(append(install, "--account=dana")...), ""), 2, "is not safe to install")
	// Root's link leads to dana's folder.
	must(t, errors.Join(os.Symlink(rootsProgram, "/dana/link"), os.Symlink("../dana/link", rootsProgram+"-link")))
	l.want(l.run(l.command(rootsProgram+"-link", install...), ""), 2, "is not safe to install: /dana ")
	must(t, os.Remove("/dana/link"))
	l.want(l.sudo(enrol[1:], install...), 2, "--account")
	l.want(l.sudo([]string{"SUDO_USER=dana", enrolVariable + "=" + l.system.token}, install...), 2, "not enrolled: the server answered 403")
	l.want(l.sudo(enrol, append(install, "--dry-run")...), 0, "would be enrolled", "would change")
	l.want(l.sudo(append(enrol, "HTTPS_PROXY=http://admin:made-up@proxy.invalid"), append(install, "--url=https://chainwatch.example", "--dry-run")...), 2, "proxy has a login")
	printed := l.sh("CHAINWATCH_TOKEN=an-admins chainwatch-emit "+strings.Join(install, " ")+" --print", "")
	if l.uid != 0 {
		l.want(l.sh("chainwatch-emit install --managed", ""), 2, "only root")
	}
	if fmt.Sprint(etcFiles(t)) != fmt.Sprint(before) {
		t.Fatalf("/etc has changed: %v", etcFiles(t))
	}

	got := l.sudo(enrol, install...)
	l.want(got, 0, "for dana, in the group pilot", "hooks: remove", "Checked in. The mode is block", "systemd is not running")
	after := etcFiles(t)
	for _, file := range gjson.Parse(printed.stdout).Array() {
		path, want := file.Get("path").Str, file.Get("mode").Str+" "+file.Get("content").Str
		// Gemini CLI's hooks get a new name each time.
		if len(after[path]) != len(want) || after[path] != want && !strings.Contains(path, "gemini") {
			t.Errorf("%s was printed as %s\nand written as %s", path, want, after[path])
		}
	}
	if secret, _, _ := strings.Cut(enrolment, "."); gjson.Get(printed.stdout, "#").Int() != 7 || strings.Contains(fmt.Sprint(got, after), secret) || l.holds(secret) != "" {
		t.Errorf("the enrolment token was kept, or not all files were printed: %+v", printed)
	}
	l.want(l.sudo(append(enrol, "SUDO_USER=root"), install...), 0, "already enrolled for dana")
	if fmt.Sprint(etcFiles(t)) != fmt.Sprint(after) {
		t.Errorf("a second run changed /etc: %v", etcFiles(t))
	}
	l.want(l.sh("chainwatch-emit doctor", ""), 0, "managed by an administrator", "the mode is block, by this machine's settings", "wired by /etc/claude-code", "enrolled for dana")
	l.want(l.sh("chainwatch-emit install --enforce=false", ""), 2, "this machine is managed")

	// The older hook, the first release's and the managed one all fire.
	hook := gjson.Get(fileText(t, "/etc/claude-code/managed-settings.d/chainwatch.json"), "hooks.PreToolUse.0.hooks.0.command").Str
	payload := strings.Replace(preToolUse(1), "tool_use_id", "no_id", 1)
	for _, command := range []string{older, "chainwatch-emit hook claude-code", "export HOME=/tmp CHAINWATCH_URL=file:/dana/events USER=bob; " + hook} {
		if got := l.sh(command, payload); got != (outcome{}) {
			t.Errorf("%s: %+v", command, got)
		}
	}
	l.await("agents.0.hooks", "firing")
	bustest.Eventually(t, "the call", func() bool {
		return strings.Contains(l.system.query("SELECT user FROM events WHERE kind = 'call'"), "dana")
	})
	if rows := l.system.query("SELECT concat('calls=', toString(count())) FROM events WHERE kind = 'call'"); !strings.Contains(rows, "calls=1") {
		t.Error(rows)
	}

	// An agent's folder may come and go, while its managed hooks stay.
	for _, change := range []string{"mkdir", "rmdir"} {
		l.want(l.sh(change+" .codex && chainwatch-emit check-in", ""), 0, "Checked in")
		l.await("agents.1.hooks", "never_fired")
	}

	// The timer's command, whose home is not root's to touch.
	must(t, os.Remove("/etc/claude-code/managed-settings.d/chainwatch.json"))
	l.want(l.sudo([]string{"HOME="}, "check-in", "--every=10m"), 0, "Checked in")
	l.await("state", "hooks_off")
	if found := l.run(l.command("find", "/dana", "!", "-uid", fmt.Sprint(l.uid)), ""); found.stdout != "" {
		t.Errorf("root has made %s", found.stdout)
	}

	// A device-management tool puts the files back, and a revoked token is replaced.
	for _, file := range gjson.Parse(printed.stdout).Array() {
		must(t, errors.Join(os.WriteFile(file.Get("path").Str, []byte(file.Get("content").Str), 0o644), os.Chmod(file.Get("path").Str, 0o644)))
	}
	l.want(l.sudo(enrol, "enrol"), 0, "already enrolled")
	machine, err := readEnrolment(managedDir)
	must(t, err)
	l.want(l.system.run(l.system.command(l.system.program, "token", "revoke", "--data=data", machine.Token), ""), 0, "")
	bustest.Eventually(t, "the revocation", func() bool { return l.sh("chainwatch-emit check-in", "").status == 2 })
	l.want(l.sudo(append(enrol, "HOME="), "enrol"), 0, "Enrolled", "Checked in")
	l.await("state", "ok")

	l.want(l.sudo(nil, "uninstall", "--managed", "claude-code"), 0, "Checked in")
	l.await("state", "hooks_off")
	l.want(l.sudo(nil, "uninstall", "--managed"), 0, "The server knows", "remove the proxy")
	l.await("state", "uninstalled")
	if fmt.Sprint(etcFiles(t)) != fmt.Sprint(before) {
		t.Errorf("left in /etc: %v", etcFiles(t))
	}
	l.want(l.sudo(nil, "uninstall", "--managed"), 0, "Nothing is installed")
}

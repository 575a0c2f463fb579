package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestVersionOf(t *testing.T) {
	const commit = "1798718400,05a0910abcdef0123456789abcdef0123456789a,"
	for stamp, want := range map[string]string{
		commit:                            "v0.0.0-20261231120000-05a0910abcde",
		commit + "+dirty":                 "v0.0.0-20261231120000-05a0910abcde+dirty",
		commit + "v1.2.9":                 "v1.2.9",
		commit + "v1.2.9-3-g05a0910":      "v1.2.10-0.20261231120000-05a0910abcde",
		commit + "v2.0.0-rc.1":            "v2.0.0-rc.1",
		commit + "v2.0.0-rc.1-3-g05a0910": "v2.0.0-rc.1.0.20261231120000-05a0910abcde",
		",,v1.2.3":                        "v1.2.3",
		commit + "v1.2.3.4":               "",
		"$Format:%ct,%H,%(describe)$":     "",
		"+dirty":                          "",
	} {
		if got := versionOf(stamp); got != want {
			t.Errorf("%s gives %q, want %q", stamp, got, want)
		}
	}
}

// TestStampOfACloneAndOfItsArchive gives the files that make the stamp a history of their own.
func TestStampOfACloneAndOfItsArchive(t *testing.T) {
	dir := t.TempDir()
	run := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_COMMITTER_DATE=2026-12-31T12:00:00Z"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", script, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	linked := func(env string) string {
		_, stamp, _ := strings.Cut(run(env+" deploy/ldflags.sh"), "cli.stamp=")
		return versionOf(stamp)
	}
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	// This file may itself come from an archive, in which the stamp is filled in.
	if !strings.HasPrefix(stamp, "$") {
		t.Skip("the source has no placeholder")
	}
	run(`mkdir deploy; from='` + here + `'; cp "$from/../../../deploy/ldflags.sh" deploy; cp "$from/version.go" "$from/.gitattributes" .
		git init -q; git config user.name Test; git config user.email test@example.invalid; git add .`)
	for _, step := range []struct{ script, want string }{
		{"git commit -qm first", "v0.0.0-20261231120000-HASH"},
		{"git tag v1.2.3; git tag -am other nightly", "v1.2.3"},
		{"git commit -qm second --allow-empty", "v1.2.4-0.20261231120000-HASH"},
	} {
		want := strings.Replace(step.want, "HASH", run(step.script + "; git rev-parse HEAD")[:12], 1)
		archived := regexp.MustCompile(`var stamp = "(.*)"`).FindStringSubmatch(run("git archive HEAD | tar -xO version.go"))[1]
		if linked("") != want || versionOf(archived) != want {
			t.Errorf("after %s: %q in the clone and %q in the archive, want %q", step.script, linked(""), versionOf(archived), want)
		}
	}
	if got := linked("touch new;"); !strings.HasSuffix(got, "+dirty") {
		t.Errorf("with a new file: %q", got)
	}
	if got := linked("VERSION=3.0.0"); got != "v3.0.0" {
		t.Errorf("with VERSION: %q", got)
	}
	if got := run("! VERSION=latest deploy/ldflags.sh"); !strings.Contains(got, "not a version") {
		t.Errorf("with a bad VERSION: %q", got)
	}
}

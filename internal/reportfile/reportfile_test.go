package reportfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReportIsReplacedOnlyByAWholeOne(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "r.html"), filepath.Join(dir, "latest.html")
	write := func(path, text string, fault error) (string, error) {
		err := Write(path, Scope{}, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, fault)
		})
		content, _ := os.ReadFile(filepath.Join(dir, "r.html"))
		return string(content), err
	}
	if got, err := write(path, "first", nil); got != "first" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	if got, err := write(path, strings.Repeat("half", 1<<16), io.ErrUnexpectedEOF); got != "first" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("after a failure: %.20q, %v", got, err)
	}
	if entries, _ := os.ReadDir(dir); Check(path) != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
	if err := Check(filepath.Join(dir, "absent", "r.html")); err == nil {
		t.Error("a missing folder passes the check")
	}
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	if got, err := write(link, "second", nil); got != "second" || err != nil {
		t.Errorf("through a link: %q, %v", got, err)
	}
}

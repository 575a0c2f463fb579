package clickhouse

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// fakeNPM puts an npm on PATH that delivers a small package and counts its runs in the returned file.
func fakeNPM(t *testing.T) (pkg enginePackage, runs string) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	err := entries.WriteHeader(&tar.Header{Name: "package/" + libraryName, Size: 6})
	fmt.Fprint(entries, "engine")
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho run >>'%s/runs'\ncp '%[1]s/archive' chdb-lib-test-%s.tgz\n", dir, engineVersion)
	if err := errors.Join(err, entries.Close(), zipped.Close(),
		os.WriteFile(filepath.Join(dir, "archive"), archive.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "npm"), []byte(script), 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return enginePackage{"test", fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}, filepath.Join(dir, "runs")
}

func TestFirstRunsAtOnceFetchOnce(t *testing.T) {
	pkg, runs := fakeNPM(t)
	dir := t.TempDir()
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			library, err := pkg.install(t.Context(), dir)
			if content, _ := os.ReadFile(library); string(content) != "engine" {
				t.Errorf("the library holds %q", content)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if log, _ := os.ReadFile(runs); string(log) != "run\n" {
		t.Errorf("npm's runs: %q, want one", log)
	}
}

func TestAWrongChecksumInstallsNothing(t *testing.T) {
	pkg, _ := fakeNPM(t)
	pkg.sha256 = "other"
	dir := t.TempDir()
	if _, err := pkg.install(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "SHA-256") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, libraryName)); err == nil {
		t.Error("the library was installed")
	}
}

func TestNoEngineSaysWhatToDo(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("CHDB_LIB_PATH", "")
	if _, err := FindLibrary(t.Context(), ""); !errors.Is(err, ErrNoEngine) || !strings.Contains(err.Error(), "clickhouse.dsn") {
		t.Errorf("got %v", err)
	}
}

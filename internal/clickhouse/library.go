package clickhouse

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	engineVersion = "26.7.3-stable.1"
	libraryName   = "libchdb.so"
)

// ErrNoEngine is wrapped by the error that says that the engine library can be neither found nor fetched.
var ErrNoEngine = errors.New("no ClickHouse engine")

// enginePackage is chDB's npm package for one platform.
type enginePackage struct {
	platform string
	// sha256 pins the archive. Where it is empty, only npm's own check against its registry applies.
	sha256 string
}

func packageForThisMachine() (enginePackage, bool) {
	found, ok := map[string]enginePackage{
		"linux/amd64":  {"linux-x64-gnu", "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad"},
		"linux/arm64":  {platform: "linux-arm64-gnu"},
		"darwin/amd64": {platform: "darwin-x64"},
		"darwin/arm64": {platform: "darwin-arm64"},
	}[runtime.GOOS+"/"+runtime.GOARCH]
	return found, ok
}

// FindLibrary looks in config, CHDB_LIB_PATH and the user's cache, and then fetches the library with npm.
func FindLibrary(ctx context.Context, configured string) (string, error) {
	if named := cmp.Or(configured, os.Getenv("CHDB_LIB_PATH")); named != "" {
		if info, err := os.Stat(named); err == nil && info.IsDir() {
			named = filepath.Join(named, libraryName)
		}
		if _, err := os.Stat(named); err != nil {
			return "", fmt.Errorf("the engine named by clickhouse.embedded.library or CHDB_LIB_PATH: %w", err)
		}
		return filepath.Abs(named)
	}
	library, err := cachedLibrary(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w\nInstall npm and try again, set CHDB_LIB_PATH to chDB's %s, or set clickhouse.dsn to use a server",
			ErrNoEngine, err, libraryName)
	}
	return library, nil
}

func cachedLibrary(ctx context.Context) (string, error) {
	pkg, ok := packageForThisMachine()
	if !ok {
		return "", fmt.Errorf("chDB has no build for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return pkg.install(ctx, filepath.Join(cache, "chainwatch", "chdb-"+engineVersion+"-"+pkg.platform))
}

// install puts the library into dir unless it is there. It appears by a rename, so it is whole or absent.
func (p enginePackage) install(ctx context.Context, dir string) (string, error) {
	library := filepath.Join(dir, libraryName)
	if _, err := os.Stat(library); err == nil {
		return library, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(library); err == nil {
		return library, nil
	}
	work := filepath.Join(dir, "download")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755)); err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	archive, err := p.download(ctx, work)
	if err != nil {
		return "", err
	}
	if err := p.unpack(archive, filepath.Join(work, libraryName)); err != nil {
		return "", err
	}
	return library, os.Rename(filepath.Join(work, libraryName), library)
}

func (p enginePackage) download(ctx context.Context, dir string) (string, error) {
	if _, err := exec.LookPath("npm"); err != nil {
		return "", errors.New("npm, which fetches it, is not on PATH")
	}
	spec := "@chdb/lib-" + p.platform + "@" + engineVersion
	fmt.Fprintf(os.Stderr, "Fetching the ClickHouse engine, once: %s, about 180 MB\n", spec)
	spinner := newProgress(-1, "downloading")
	defer spinner.Close()
	npm := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--ignore-scripts", spec)
	npm.Dir, npm.WaitDelay = dir, time.Second
	if output, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm pack %s: %w\n%s", spec, err, output)
	}
	return filepath.Join(dir, "chdb-lib-"+p.platform+"-"+engineVersion+".tgz"), nil
}

func (p enginePackage) unpack(archive, target string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	if err != nil {
		return err
	}
	if sum := hex.EncodeToString(digest.Sum(nil)); p.sha256 != "" && sum != p.sha256 {
		return fmt.Errorf("the download's SHA-256 is %s, not %s", sum, p.sha256)
	}
	unzipped, err := gzip.NewReader(io.NewSectionReader(file, 0, size))
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("look for %s in the download: %w", libraryName, err)
		}
		if entry.Name == "package/"+libraryName {
			return save(target, entries, entry.Size)
		}
	}
}

func save(path string, content io.Reader, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	bar := newProgress(size, "unpacking")
	defer bar.Close()
	_, err = io.Copy(io.MultiWriter(file, bar), content)
	return errors.Join(err, file.Sync(), file.Close())
}

// newProgress draws on standard error if that is a terminal. A size of -1 gives a spinner.
func newProgress(size int64, what string) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(what), progressbar.OptionShowBytes(size > 0),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

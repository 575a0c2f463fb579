package clickhouse

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/pause"
)

var (
	//go:embed engine.xml
	engineXML string
	//go:embed users.xml
	usersXML string
)

// The library offers only a call that runs a query, so the engine listens for as long as this one sleeps.
const listenForEver = "SYSTEM START LISTEN TCP; SELECT sum(sleepEachRow(1)) FROM numbers(4000000000) SETTINGS max_block_size=1"

// EmbeddedConfig is the section `clickhouse.embedded`.
type EmbeddedConfig struct {
	// Library is the path of chDB's libchdb.so. When it is empty, one is looked for and then fetched.
	Library string `yaml:"library"`
	// Port is where the engine listens on loopback, for Grafana. 0 takes any free port.
	Port int `yaml:"port"`
}

// Engine is ClickHouse in a child process, on loopback. It is started again if it dies or a write fails, and it dies with its parent.
type Engine struct {
	dir, library   string
	port           int
	writer, reader string
	log            zerolog.Logger
	stop           context.CancelFunc
	stopped        chan struct{}
}

// StartEngine runs an engine on the data in dir and returns once it answers. ctx bounds only the start.
func StartEngine(ctx context.Context, dir string, c EmbeddedConfig, log zerolog.Logger) (*Engine, error) {
	e := &Engine{log: log, stopped: make(chan struct{})}
	var err error
	if e.library, err = FindLibrary(ctx, c.Library); err != nil {
		return nil, err
	}
	if err := e.prepare(dir); err != nil {
		return nil, fmt.Errorf("prepare ClickHouse's directory: %w", err)
	}
	life, stop := context.WithCancel(context.Background())
	e.stop = stop
	// Another program can take a free port before the engine has bound it.
	for attempt := 1; ; attempt++ {
		if e.port, err = freePort(c.Port); err != nil {
			break
		}
		var exited <-chan error
		if exited, err = e.launch(ctx, life); err == nil {
			go e.supervise(life, exited)
			return e, nil
		}
		if attempt == 3 || ctx.Err() != nil {
			break
		}
	}
	stop()
	if text := err.Error(); strings.Contains(text, "while loading database") || strings.Contains(text, "Cannot attach table") || strings.Contains(text, "metadata file") {
		return nil, fmt.Errorf("the embedded ClickHouse cannot load its tables, so their files are damaged. Restore %[1]s from a backup, "+
			"or move it aside and start again, which copies back what the bus retains.\nClickHouse said: %[2]w", filepath.Join(e.dir, "data"), err)
	}
	return nil, fmt.Errorf("start the embedded ClickHouse: %w", err)
}

// DSN names chainwatch's database, for a user who may change it.
func (e *Engine) DSN() string { return e.dsn("writer", e.writer) }

// ReaderDSN names the same database, for a user who may only read.
func (e *Engine) ReaderDSN() string { return e.dsn("reader", e.reader) }

func (e *Engine) dsn(user, password string) string {
	return fmt.Sprintf("clickhouse://%s:%s@127.0.0.1:%d/%s", user, password, e.port, defaultDatabase)
}

// Close ends the engine and waits until it is gone.
func (e *Engine) Close() {
	e.stop()
	<-e.stopped
}

func (e *Engine) prepare(dir string) (err error) {
	if e.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	if e.reader, err = lastingPassword(filepath.Join(e.dir, "reader-password")); err != nil {
		return err
	}
	e.writer = rand.Text()
	hash := func(password string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(password))) }
	users := strings.NewReplacer("WRITER_HASH", hash(e.writer), "READER_HASH", hash(e.reader)).Replace(usersXML)
	return errors.Join(
		os.WriteFile(filepath.Join(e.dir, "users.xml"), []byte(users), 0o600),
		os.WriteFile(filepath.Join(e.dir, "engine.xml"), []byte(engineXML), 0o600))
}

// lastingPassword outlives a restart, because Grafana's data source holds it.
func lastingPassword(path string) (string, error) {
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if password := strings.TrimSpace(string(saved)); password != "" {
		return password, nil
	}
	password := rand.Text()
	return password, os.WriteFile(path, []byte(password+"\n"), 0o600)
}

func freePort(wanted int) (int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(wanted)))
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// launch starts a child that runs until life ends, and waits within ctx for it to answer.
func (e *Engine) launch(ctx, life context.Context) (<-chan error, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	running, end := context.WithCancelCause(life)
	child := exec.CommandContext(running, self, childFlag, e.library,
		"--config-file="+filepath.Join(e.dir, "engine.xml"), "--path="+filepath.Join(e.dir, "data"),
		"--listen_host=127.0.0.1", "--tcp_port="+strconv.Itoa(e.port), "--query="+listenForEver)
	output := &lastWords{}
	child.Dir, child.Stderr = e.dir, output
	// In a group of its own the engine does not hear Ctrl-C, so the store can still drain into it.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = child.StdinPipe(); err == nil {
		err = child.Start()
	}
	if err != nil {
		end(err)
		return nil, err
	}
	e.log.Debug().Int("pid", child.Process.Pid).Int("port", e.port).Msg("started the embedded ClickHouse")
	exited := make(chan error, 1)
	go func() {
		err := child.Wait()
		end(fmt.Errorf("%w: %s", err, strings.TrimSpace(string(*output))))
		exited <- context.Cause(running)
	}()
	for !e.answers(ctx) {
		select {
		case err := <-exited:
			return nil, err
		case <-ctx.Done():
			_ = child.Process.Kill()
			return nil, errors.Join(ctx.Err(), <-exited)
		case <-time.After(50 * time.Millisecond):
		}
	}
	go func() { end(e.watchWrites(running)) }()
	return exited, nil
}

func (e *Engine) connect() (client.Conn, error) {
	return client.Open(&client.Options{
		Addr:        []string{"127.0.0.1:" + strconv.Itoa(e.port)},
		Auth:        client.Auth{Username: "writer", Password: e.writer},
		DialTimeout: 2 * time.Second,
	})
}

func (e *Engine) answers(ctx context.Context) bool {
	conn, err := e.connect()
	if err != nil {
		return false
	}
	defer conn.Close()
	return conn.Ping(ctx) == nil
}

// watchWrites returns an error once a write to a file has failed, or nil when ctx ends.
// chDB only counts such a write, and commits the part without its bytes. A start finds that part and sets it aside.
// It must come within old_parts_lifetime, while the parts that went into a failed merge are still there.
func (e *Engine) watchWrites(ctx context.Context) error {
	conn, err := e.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	for pause.For(ctx, time.Second) {
		var failed uint64
		row := conn.QueryRow(ctx, "SELECT sum(value) FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'")
		if row.Scan(&failed) == nil && failed > 0 {
			return fmt.Errorf("%d writes under %s failed", failed, e.dir)
		}
	}
	return nil
}

func (e *Engine) supervise(life context.Context, exited <-chan error) {
	defer close(e.stopped)
	err := <-exited
	for life.Err() == nil {
		e.log.Error().Err(err).Msg("the embedded ClickHouse stopped; starting it again once its disk has room")
		if !disk.AwaitFloor(life, e.dir) {
			return
		}
		if exited, err = e.launch(life, life); err == nil {
			err = <-exited
		}
	}
}

// lastWords keeps the end of what the engine prints.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	const keep = 4096
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-keep):]
	return len(p), nil
}

package proxy

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// quietAfterExit is how long the output of a server that has exited is waited for.
// It only matters when the server left a child behind that holds the pipe open.
const quietAfterExit = 500 * time.Millisecond

// Stdio runs server between a client's input and output, passes it every signal
// from signals, and returns how it ended. The caller sets the server's standard error.
func Stdio(cfg Config, reporter Reporter, server *exec.Cmd, in io.Reader, out io.Writer, signals <-chan os.Signal) (*os.ProcessState, error) {
	// Where the server is tied to its parent's life, the parent is the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	toServer, fromServer, err := start(server)
	if err != nil {
		return nil, err
	}
	t := newTap(cfg, reporter, strings.Join(server.Args, "\x00"), commandName(server.Args))
	toClient := &lockedWriter{to: out}
	output := &watchedReader{from: fromServer}
	drained := make(chan struct{})
	// A failed copy needs no report: closing the pipe shows each side what it would have seen without a proxy.
	go func() {
		_ = t.clientPump(toServer, toClient).run(in)
		_ = toServer.Close()
	}()
	go func() {
		defer close(drained)
		_ = t.serverPump(toClient).run(output)
		_ = fromServer.Close()
	}()

	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	for running := true; running; {
		select {
		case signal := <-signals:
			_ = server.Process.Signal(signal) // It may have just exited.
		case err = <-exited:
			running = false
		}
	}
	output.await(drained, signals)
	t.abandon(conversation{})
	if server.ProcessState == nil {
		return nil, err
	}
	return server.ProcessState, nil
}

// start uses its own output pipe, because Wait would close exec's before it is read to the end.
func start(server *exec.Cmd) (io.WriteCloser, *os.File, error) {
	fromServer, serverEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer serverEnd.Close()
	server.Stdout = serverEnd
	dieWithParent(server)
	toServer, err := server.StdinPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, fromServer.Close())
	}
	return toServer, fromServer, nil
}

func (t *tap) clientPump(toServer, toClient io.Writer) *linePump {
	return &linePump{to: toServer, enforcing: t.reporter.Enforcing, inspect: func(message string) (string, bool) {
		answer, blocked := t.fromClient(conversation{}, message)
		if answer != "" {
			_, _ = io.WriteString(toClient, answer+"\n") // The other pump notices a client that is gone.
		}
		return "", blocked
	}}
}

func (t *tap) serverPump(toClient io.Writer) *linePump {
	return &linePump{to: toClient, enforcing: t.reporter.Enforcing, inspect: func(message string) (string, bool) {
		replacement := t.fromServer(conversation{}, message)
		return replacement, replacement != ""
	}}
}

// commandName names a server that does not name itself. Arguments stay out: they can hold secrets.
func commandName(args []string) string {
	return strings.TrimSuffix(filepath.Base(args[0]), ".exe")
}

// lockedWriter keeps a refusal from landing in the middle of a server's line.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}

// watchedReader tells a pipe that has gone quiet from a pump that is still busy.
type watchedReader struct {
	from io.Reader
	// steps is odd during a read.
	steps atomic.Int64
}

func (r *watchedReader) Read(data []byte) (int, error) {
	r.steps.Add(1)
	defer r.steps.Add(1)
	return r.from.Read(data)
}

// await returns when the pump is done, when one read has lasted quietAfterExit,
// or when a signal finds the pump still stuck on a client that does not read.
func (r *watchedReader) await(done <-chan struct{}, signals <-chan os.Signal) {
	for signalled := false; ; {
		before := r.steps.Load()
		select {
		case <-done:
			return
		case <-signals:
			signalled = true
		case <-time.After(quietAfterExit):
			if signalled || before%2 == 1 && r.steps.Load() == before {
				return
			}
		}
	}
}

package clickhouse

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/creack/pty"
	"github.com/ebitengine/purego"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// childFlag, as a program's first argument, makes it the engine. The library and the engine's arguments follow.
const childFlag = "--be-clickhouse"

// RunEngineIfChild turns this process into the engine and never returns, if StartEngine started it.
// A program that calls StartEngine must call it first thing in main or TestMain.
func RunEngineIfChild() {
	if len(os.Args) < 3 || os.Args[1] != childFlag {
		return
	}
	// A service manager signals every process at once, and the parent needs the engine while it drains.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	parent, err := unix.Dup(0)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	go func() {
		// The parent holds the other end of standard input, which closes however the parent ends.
		// Each insert is on disk before it is answered, so there is nothing to finish.
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(parent), "parent"))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	fmt.Fprintln(os.Stderr, runEngine(os.Args[2], append([]string{"clickhouse"}, os.Args[3:]...)))
	os.Exit(1)
}

func runEngine(library string, args []string) error {
	// The engine of a parent that was just killed may still be on its way out.
	lock := flock.New("engine.lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	// Unless it believes that a person is at a terminal, the engine aborts on any
	// error in a connection, such as a wrong password or a client that hangs up.
	if master, terminal, err := pty.Open(); err == nil && unix.Dup2(int(terminal.Fd()), 0) == nil {
		defer master.Close()
		args = append(args, "--interactive")
	}
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("load %s: %w", library, err)
	}
	var (
		query       func(argc int32, argv **byte) uintptr
		resultError func(result uintptr) string
	)
	for name, function := range map[string]any{"chdb_query_cmdline": &query, "chdb_result_error": &resultError} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return fmt.Errorf("%s is not a chDB library of a recent version: %w", library, err)
		}
		purego.RegisterFunc(function, address)
	}
	argv := make([]*byte, len(args)+1)
	for i, arg := range args {
		argv[i] = &append([]byte(arg), 0)[0]
	}
	result := query(int32(len(args)), &argv[0])
	runtime.KeepAlive(argv)
	return fmt.Errorf("the engine stopped: %s", resultError(result))
}

//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
)

func passedSignals() []os.Signal {
	return []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
}

// surviveBrokenPipes turns a write to an agent that is gone into an error. Unlike Ignore, it is not inherited.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// detach keeps a process out of the group that an agent kills when a hook is done.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// endLike ends this process as the server ended.
func endLike(server *os.ProcessState) error {
	status, ok := server.Sys().(syscall.WaitStatus)
	if !ok || !status.Signaled() {
		return cli.Exit(server.ExitCode())
	}
	// The Go runtime would catch most signals, so a shell takes over this process and dies of it.
	_ = syscall.Exec("/bin/sh", []string{"sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$; exit %d", status.Signal(), 128+status.Signal())}, nil)
	return cli.Exit(128 + status.Signal())
}

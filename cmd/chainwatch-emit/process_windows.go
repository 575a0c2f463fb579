package main

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
)

// passedSignals only keeps the proxy alive for the server's last output: the console signals both.
func passedSignals() []os.Signal { return []os.Signal{os.Interrupt} }

func surviveBrokenPipes() {}

// detach keeps a process from ending with the agent's console.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// endLike ends this process as the server ended.
func endLike(server *os.ProcessState) error { return cli.Exit(server.ExitCode()) }

package proxy

import (
	"os/exec"
	"syscall"
)

// dieWithParent passes on the one signal that cannot be caught.
func dieWithParent(server *exec.Cmd) {
	if server.SysProcAttr == nil {
		server.SysProcAttr = &syscall.SysProcAttr{}
	}
	server.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

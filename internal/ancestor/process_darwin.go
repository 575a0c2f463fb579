package ancestor

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

func inspectProcess(pid int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, err
	}
	args, _ := unix.SysctlRaw("kern.procargs2", pid) // Hidden for another user's process.
	return process{
		name: unix.ByteSliceToString(info.Proc.P_comm[:]), parent: int(info.Eproc.Ppid),
		started: fmt.Sprint(info.Proc.P_starttime.Nano()), args: strings.Split(string(args), "\x00"),
	}, nil
}

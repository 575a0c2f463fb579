package ancestor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

func inspectProcess(pid int) (process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	// The name is in brackets and may itself hold brackets and spaces.
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	const parentField, startField = 1, 19
	if open < 0 || end < open || len(fields) <= startField {
		return process{}, fmt.Errorf("unexpected /proc/%d/stat", pid)
	}
	parent, err := strconv.Atoi(fields[parentField])
	// Either may be hidden, which only makes the answer less exact.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return process{
		name: string(stat[open+1 : end]), parent: parent,
		started: string(boot) + fields[startField], args: strings.Split(string(args), "\x00"),
	}, err
}

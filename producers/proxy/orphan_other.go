//go:build !linux

package proxy

import "os/exec"

// dieWithParent has no means here: when the proxy is killed, the server sees its input end.
func dieWithParent(*exec.Cmd) {}

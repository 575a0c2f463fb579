package account

import (
	"context"
	"errors"
	"os/exec"
	"os/user"
)

// Command is not supported on Windows.
func Command(context.Context, *user.User, string, ...string) (*exec.Cmd, error) {
	return nil, errors.ErrUnsupported
}

// RootOnly is not supported on Windows.
func RootOnly(string) error { return errors.ErrUnsupported }

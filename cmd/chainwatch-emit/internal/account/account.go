// Package account finds local accounts, runs commands as one, and tells the files that only root can change.
package account

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// Current returns this process's account, whatever the variables say.
func Current() (*user.User, error) { return find(user.LookupId, strconv.Itoa(os.Getuid())) }

// Named returns the account with a login name.
func Named(name string) (*user.User, error) { return find(user.Lookup, name) }

// find asks getent too, since a program without cgo reads only /etc/passwd, which lacks the accounts of a directory service.
func find(lookup func(string) (*user.User, error), key string) (*user.User, error) {
	if found, err := lookup(key); err == nil {
		return found, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	getent := exec.CommandContext(ctx, "/usr/bin/getent", "passwd", "--", key)
	getent.Env = []string{}
	line, err := getent.Output()
	fields := strings.Split(string(line), ":")
	if err != nil || len(fields) != 7 {
		return nil, fmt.Errorf("this machine has no account %q", key)
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}, nil
}

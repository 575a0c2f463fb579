//go:build unix

package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// Command runs a program with an account's rights and home, and none of this process's variables.
// It has no terminal either, into which it could type.
func Command(ctx context.Context, who *user.User, program string, args ...string) (*exec.Cmd, error) {
	uid, uidErr := strconv.ParseUint(who.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(who.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("the account %q: %w", who.Username, err)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", []string{"HOME=" + who.HomeDir, "USER=" + who.Username, "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if who.Uid != strconv.Itoa(os.Getuid()) {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return cmd, nil
}

// RootOnly returns an error unless every user can reach the file at path, and only root can change or replace it.
// The end of the path need not exist yet.
func RootOnly(path string) error { return rootOnly(path, 40) }

func rootOnly(path string, links int) error {
	dir := filepath.Dir(path)
	if dir != path {
		if err := rootOnly(dir, links); err != nil {
			return err
		}
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	// The group admin of macOS may become root anyway.
	rootsGroup := owner.Gid == 0 || runtime.GOOS == "darwin" && owner.Gid == 80
	switch {
	case owner.Uid != 0:
		return fmt.Errorf("%s does not belong to root", path)
	case mode&fs.ModeSymlink != 0:
		return rootOnlyTarget(path, links)
	case mode&0o002 != 0 || mode&0o020 != 0 && !rootsGroup:
		return fmt.Errorf("%s can be written by others than root", path)
	case mode.IsDir() && mode&0o001 == 0 || !mode.IsDir() && mode&0o004 == 0:
		return fmt.Errorf("%s cannot be read by every user", path)
	}
	return nil
}

func rootOnlyTarget(link string, links int) error {
	target, err := os.Readlink(link)
	dir, dirErr := filepath.EvalSymlinks(filepath.Dir(link))
	if err = errors.Join(err, dirErr); err != nil {
		return err
	}
	if links == 0 {
		return fmt.Errorf("%s: too many links", link)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return rootOnly(filepath.Clean(target), links-1)
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/chainwatch-emit/internal/account"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
)

// No flag or variable moves these, since a user could set that too.
const (
	managedDir      = "/etc/chainwatch-emit"
	managedSettings = managedDir + "/config.yaml"
)

// isManaged reports whether an administrator has installed this program. On Windows any user could make the file.
func isManaged() bool {
	_, err := os.Stat(managedSettings)
	return err == nil && runtime.GOOS != "windows"
}

// followManaged takes the administrator's settings, if there are any, unless a flag names another destination.
func (s *settings) followManaged() {
	s.managed = s.managed || s.url+s.out == "" && (s.file == "" || s.ignoreEnv) && isManaged()
}

// loadManaged takes nothing from the user's file, variables or flags.
func loadManaged() (client.Config, error) {
	cfg := client.DefaultConfig()
	if err := config.Load(&cfg, managedSettings, nil); err != nil {
		return cfg, err
	}
	machine, err := readEnrolment(managedDir)
	cfg.Token, cfg.HTTPProxy = cmp.Or(machine.Token, cfg.Token), cmp.Or(cfg.HTTPProxy, direct)
	cfg.Managed, cfg.Warn = true, warn
	return cfg, errors.Join(err, cfg.Validate())
}

// standsAside reports whether a user's own hook would repeat what a managed one reports.
// The first release's hooks have no option to know them by, so their destination tells.
func (s *settings) standsAside(agent string) bool {
	if s.managed || !isManaged() || !wiring.HasManagedHooks(agent) {
		return false
	}
	if s.ignoreEnv {
		return s.url+s.out == ""
	}
	own, ownErr := s.load()
	managed, err := loadManaged()
	return ownErr == nil && err == nil && own.Destination() == managed.Destination()
}

func enrolledAccount() string {
	machine, _ := readEnrolment(managedDir)
	return machine.Account
}

func rootIsEnrolled() bool {
	who, err := account.Named(enrolledAccount())
	return err == nil && who.Uid == "0"
}

// asEnrolledAccount runs a command of this program. Root reads and writes nothing in that account's home.
func asEnrolledAccount(cmd *cobra.Command, args ...string) error {
	machine, err := readEnrolment(managedDir)
	if err != nil {
		return err
	} else if machine.Account == "" {
		return errors.New("this machine is not enrolled; run as root: chainwatch-emit enrol")
	}
	who, whoErr := account.Named(machine.Account)
	program, err := programPath()
	if err = errors.Join(whoErr, err); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Minute)
	defer cancel()
	process, err := account.Command(ctx, who, program, args...)
	if err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	process.Stdout, process.Stderr, process.WaitDelay = &stdout, &stderr, time.Second
	err = process.Run()
	for line := range strings.Lines(stdout.String()) {
		say(cmd.OutOrStdout(), "%s", strings.TrimSuffix(line, "\n"))
	}
	for line := range strings.Lines(stderr.String()) {
		say(cmd.ErrOrStderr(), "%s", strings.TrimSuffix(line, "\n"))
	}
	if err != nil {
		return fmt.Errorf("%s, as %s: %w", args[0], who.Username, err)
	}
	return nil
}

// switchTimer starts the timer whose files are in place, or stops it.
func switchTimer(ctx context.Context, on bool) error {
	commands := [][]string{{"systemctl", "disable", "--now", wiring.TimerUnit}}
	if runtime.GOOS == "darwin" {
		// It fails if the job is not loaded.
		_ = exec.CommandContext(ctx, "/bin/launchctl", "bootout", "system/"+wiring.TimerLabel).Run()
		if commands = nil; on {
			commands = [][]string{{"/bin/launchctl", "bootstrap", "system", wiring.TimerPlist}}
		}
	} else if _, err := os.Stat("/run/systemd/system"); err != nil && on {
		return fmt.Errorf("systemd is not running, so start this regularly yourself: chainwatch-emit check-in --every=%s", wiring.TimerPeriod)
	} else if err != nil {
		return nil
	} else if on {
		commands = [][]string{{"systemctl", "daemon-reload"}, {"systemctl", "enable", "--now", wiring.TimerUnit}}
	}
	for _, words := range commands {
		if out, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, bytes.TrimSpace(out))
		}
	}
	return nil
}

func needRoot() error {
	if runtime.GOOS == "windows" {
		return errors.New("a managed installation needs Linux or macOS")
	} else if os.Geteuid() != 0 {
		return errors.New("only root can change a managed installation; use sudo")
	}
	return nil
}

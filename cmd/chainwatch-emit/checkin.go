package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/client"
)

const (
	// checkInPeriod is how often a machine checks in while its agents run.
	checkInPeriod = 5 * time.Minute
	// serverPatience is how long a command waits for each answer of the server.
	serverPatience = 10 * time.Second
)

func checkInCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check-in",
		Short: "Tell the server how this machine's agents are watched",
		Long: `Tell the server how this machine's agents are watched, and fetch its policy.
Hooks and proxies do this in the background, and so does the timer of a managed installation.
On a managed machine, root checks in as the enrolled account.`,
		Example: `  chainwatch-emit check-in`,
		Args:    cobra.NoArgs,
	}
	s := addSettings(cmd)
	var c checkIn
	flags := cmd.Flags()
	flags.DurationVar(&c.every, "every", 0, "say that a timer runs this command so often")
	background := flags.Bool("background", false, "take the settings from the hook or proxy that starts this")
	flags.BoolVar(&c.uninstalled, "uninstalled", false, "mark the check-in as the last")
	flags.StringSliceVar(&c.unwired, "unwired", nil, "name agents that have just been unwired")
	for _, name := range []string{"background", "uninstalled", "unwired"} {
		flags.Lookup(name).Hidden = true
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if c.every < 0 {
			return fmt.Errorf("--every: %s is negative", c.every)
		}
		var cfg client.Config
		if *background {
			cfg, err = backgroundSettings()
		} else if s.followManaged(); s.managed && os.Geteuid() == 0 && !rootIsEnrolled() {
			return asEnrolledAccount(cmd, c.command()...)
		} else if err = s.cleanEnv(); err == nil {
			cfg, err = s.load()
		}
		if err != nil {
			return err
		}
		if err = c.send(cmd.Context(), cmd.OutOrStdout(), cfg); c.uninstalled {
			warn(forgetCheckIns(cfg.Dir))
		}
		return err
	}
	return cmd
}

// checkIn holds what a check-in says that the machine's files do not.
type checkIn struct {
	every       time.Duration
	uninstalled bool
	// unwired are agents to report even if no trace of them is left.
	unwired []string
}

func (c checkIn) command() []string {
	return []string{"check-in", "--every=" + c.every.String(), fmt.Sprint("--uninstalled=", c.uninstalled), "--unwired=" + strings.Join(c.unwired, ",")}
}

// checksIn reports whether these settings have a server to check in with.
func checksIn(cfg client.Config) bool { return cfg.Token != "" && strings.HasPrefix(cfg.URL, "http") }

func (c checkIn) send(ctx context.Context, out io.Writer, cfg client.Config) error {
	if !checksIn(cfg) {
		return errors.New("a check-in needs a collector's URL and a token")
	}
	events, err := client.New(cfg)
	if err != nil {
		return err
	}
	defer events.Close()
	brief, cancel := context.WithTimeout(ctx, serverPatience/2)
	defer cancel()
	policyErr := events.RefreshPolicy(brief)
	policy := events.Policy()
	report, err := c.report(cfg, policy.Mode)
	if errors.Is(err, errOtherAccount) {
		say(out, "No check-in is sent: %v.", err)
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, serverPatience)
	defer cancel()
	taken, err := events.CheckIn(ctx, report)
	if err != nil {
		return fmt.Errorf("the check-in was not sent: %w", err)
	}
	if warn(policyErr); !taken {
		say(out, "The server is of a release without check-ins.")
	} else if c.uninstalled {
		say(out, "The server knows of the uninstall.")
	} else if report.Mode != "" {
		say(out, "Checked in. The mode is %s, but an agent lacks the hooks that block; run: chainwatch-emit install", policy.Mode)
	} else {
		say(out, "Checked in. The mode is %s.", policy.Mode)
	}
	return nil
}

// sendBeside is send for a command whose own work is done whether or not the server answers.
func (c checkIn) sendBeside(cmd *cobra.Command, cfg client.Config) {
	if checksIn(cfg) {
		warn(c.send(cmd.Context(), cmd.OutOrStdout(), cfg))
	}
}

// startCheckIn starts one in the background, once in each period. Otherwise it costs a system call.
func startCheckIn(cfg client.Config) error {
	if !checksIn(cfg) {
		return nil
	}
	dir := filepath.Join(stateDir(cfg.Dir), "period")
	period := strconv.FormatInt(time.Now().Truncate(checkInPeriod).Unix(), 10)
	claim := func() error { return os.Mkdir(filepath.Join(dir, period), 0o700) }
	err := claim()
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(dir, 0o700) == nil {
		err = claim()
	}
	if err != nil {
		return nil // Another has the claim, or the disk takes none, and then each hook would start a process.
	}
	earlier, _ := os.ReadDir(dir)
	for _, entry := range earlier {
		if entry.Name() != period {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return startBackground(cfg, "check-in", "--background")
}

// keepCheckingIn reads the settings each time, so that a proxy that outlives an uninstall does not undo its report.
func keepCheckingIn(ctx context.Context, s *settings) {
	for ticker := time.NewTicker(checkInPeriod / 5); ; {
		if cfg, err := s.load(); err == nil {
			warn(startCheckIn(cfg))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

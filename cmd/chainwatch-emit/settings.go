package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// settings holds the flags that choose and override the config file.
type settings struct {
	cmd                               *cobra.Command
	file, url, out, tokenFile, caFile string
	enforce, failClosed, metadataOnly bool
	deadline                          time.Duration
	// ignoreEnv and home are for the commands that agents run.
	ignoreEnv bool
	home      string
	// managed says that the settings are the administrator's.
	managed bool
}

func addSettings(cmd *cobra.Command) *settings {
	s := &settings{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&s.file, "config", "", "the settings `FILE` (default ~/.chainwatch-emit/config.yaml)")
	flags.StringVar(&s.url, "url", "", "send events to this `URL`: http(s):// for a collector, nats:// or kafka:// for the bus")
	flags.StringVar(&s.out, "out", "", "append events to `FILE` instead")
	flags.StringVar(&s.tokenFile, "token-file", "", "read the collector's token from `FILE` (or set CHAINWATCH_TOKEN)")
	flags.StringVar(&s.caFile, "ca-file", "", "trust the certificates in this PEM `FILE`")
	flags.BoolVar(&s.enforce, "enforce", false, "wait for a verdict on each step, and block what is critical")
	flags.DurationVar(&s.deadline, "deadline", client.DefaultConfig().Deadline, "how long to wait for a verdict")
	flags.BoolVar(&s.failClosed, "fail-closed", false, "block when no verdict comes")
	flags.BoolVar(&s.metadataOnly, "metadata-only", false, "send no prompts, replies, arguments or results")
	cmd.MarkFlagsMutuallyExclusive("url", "out")
	return s
}

// addAgentSettings is addSettings for a command that an agent runs, with variables that a repository may have set.
func addAgentSettings(cmd *cobra.Command) *settings {
	s := addSettings(cmd)
	cmd.Flags().BoolVar(&s.ignoreEnv, "ignore-env", false, "take no setting from a variable")
	cmd.Flags().StringVar(&s.home, "home", "", "the user's home `FOLDER`, whatever HOME says")
	return s
}

func (s *settings) path() string {
	return cmp.Or(s.file, filepath.Join(client.DefaultConfig().Dir, "config.yaml"))
}

// read returns the settings of the file and of environ. Only the default file may be missing.
func (s *settings) read(environ []string, missingOK bool) (client.Config, error) {
	cfg, path := client.DefaultConfig(), s.path()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && missingOK || s.file == "" && cfg.Dir == "" {
		path = ""
	}
	err := config.Load(&cfg, path, environ)
	return cfg, err
}

// saved returns the settings of the file alone. It still gets the variables that it asks for by name.
func (s *settings) saved(missingOK bool) (client.Config, error) {
	text, _ := os.ReadFile(s.path()) // read says what is wrong with the file.
	return s.read(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !bytes.Contains(text, []byte("${env:"+name+"}"))
	}), missingOK)
}

func (s *settings) load() (client.Config, error) {
	if s.managed {
		return loadManaged()
	}
	cfg, err := s.saved(s.file == "")
	if err != nil {
		return cfg, err
	}
	if s.ignoreEnv {
		cfg.HTTPProxy = cmp.Or(cfg.HTTPProxy, direct)
		return s.override(cfg)
	}
	saved := cfg
	if cfg, err = s.read(os.Environ(), s.file == ""); err != nil {
		return cfg, err
	}
	if cfg, err = s.override(cfg); err != nil {
		return cfg, err
	}
	return s.guardToken(saved, cfg), nil
}

func (s *settings) override(cfg client.Config) (client.Config, error) {
	cfg.URL, cfg.Warn = cmp.Or(s.url, cfg.URL), warn
	if s.caFile != "" {
		var err error
		if cfg.CAFile, err = filepath.Abs(s.caFile); err != nil {
			return cfg, err
		}
	}
	if s.out != "" {
		path, err := filepath.Abs(s.out)
		if err != nil {
			return cfg, err
		}
		cfg.URL, cfg.Enforce, cfg.FailClosed = "file:"+path, false, false
	}
	if s.tokenFile != "" {
		var err error
		if cfg.Token, err = readTokenFile(s.tokenFile); err != nil {
			return cfg, err
		}
	}
	given := s.cmd.Flags().Changed
	if given("enforce") {
		cfg.Enforce, cfg.FailClosed = s.enforce, cfg.FailClosed && s.enforce
	}
	if given("fail-closed") {
		cfg.FailClosed = s.failClosed
	}
	if given("metadata-only") {
		cfg.MetadataOnly = s.metadataOnly
	}
	if given("deadline") {
		cfg.Deadline = s.deadline
	}
	return cfg, cfg.Validate()
}

func readTokenFile(path string) (string, error) {
	token, err := os.ReadFile(path)
	// Windows PowerShell's > writes UTF-16, which for a token only adds a mark and zero bytes.
	text := strings.TrimPrefix(strings.ReplaceAll(string(token), "\x00", ""), "\xff\xfe")
	return strings.Trim(text, "\ufeff \t\r\n"), err
}

// wanted returns the saved settings, and those that the variables and flags ask to save.
func (s *settings) wanted(enrolling bool) (saved, cfg client.Config, err error) {
	if cfg, err = s.read(os.Environ(), true); err == nil {
		cfg, err = s.override(cfg)
	}
	if err != nil {
		return saved, cfg, err
	}
	if s.tokenFile != "" && cfg.Token == "" {
		return saved, cfg, fmt.Errorf("%s is empty: did `chainwatch token create` fail?", s.tokenFile)
	}
	if saved, err = s.saved(true); err == nil && !enrolling {
		err = s.redirected(saved, cfg)
	}
	return saved, cfg, err
}

// refuseFlags is for a command that would otherwise seem to change an administrator's settings.
func (s *settings) refuseFlags() error {
	for _, name := range []string{"config", "url", "out", "token-file", "ca-file", "enforce", "deadline", "fail-closed", "metadata-only"} {
		if s.cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s has no effect, as this machine is managed: its settings are in %s, and root changes them with install --managed", name, managedSettings)
		}
	}
	return nil
}

func (s *settings) open() (*client.Client, client.Config, error) {
	cfg, err := s.load()
	if err != nil {
		return nil, cfg, err
	}
	events, err := client.New(cfg)
	return events, cfg, err
}

// here says who and where this process is. A part that is not known stays empty.
func (s *settings) here() schemas.Event {
	host, _ := os.Hostname()
	cwd, _ := os.Getwd()
	event := schemas.Event{Host: host, Cwd: cwd, User: cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))}
	if event.User == "" || s.ignoreEnv {
		if account, err := user.Current(); err == nil {
			event.User = account.Username
		}
	}
	return event
}

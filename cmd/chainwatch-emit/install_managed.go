package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/chainwatch-emit/internal/account"
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
)

// managedInstall holds the flags of install --managed.
type managedInstall struct {
	wiring.Managed
	on, print bool
}

func addManagedInstall(cmd *cobra.Command) *managedInstall {
	m := &managedInstall{}
	flags := cmd.Flags()
	flags.BoolVar(&m.on, "managed", false, "install for all users, in files that only root can change")
	flags.BoolVar(&m.print, "print", false, "with --managed, print the files as JSON and change nothing")
	flags.StringVar(&m.OS, "os", "", "with --print, the machines' `SYSTEM`: linux or darwin (default: this one)")
	flags.StringVar(&m.Program, "program", "", "with --print, the `PATH` of chainwatch-emit on the machines (default: this one)")
	flags.BoolVar(&m.TrustFolders, "gemini-trust-folders", false, "with --managed, turn off Gemini CLI's folder trust, since it runs no hook in an untrusted folder")
	cmd.MarkFlagsMutuallyExclusive("managed", "config")
	cmd.MarkFlagsMutuallyExclusive("managed", "no-hooks")
	for _, ofOneMachine := range []string{"enrol-token", "enrol-token-file", "account", "user"} {
		cmd.MarkFlagsMutuallyExclusive("print", ofOneMachine)
	}
	return m
}

func (m *managedInstall) checkFlags() error {
	switch {
	case !m.on && (m.print || m.TrustFolders):
		return errors.New("--print and --gemini-trust-folders need --managed")
	case !m.print && m.OS+m.Program != "":
		return errors.New("--os and --program need --managed --print")
	case m.on && (runtime.GOOS == "windows" || !slices.Contains([]string{"linux", "darwin"}, cmp.Or(m.OS, runtime.GOOS))):
		return errors.New("a managed installation needs linux or darwin")
	}
	return nil
}

func (m *managedInstall) run(cmd *cobra.Command, s *settings, e *enroller, dryRun bool) error {
	if !m.print && !dryRun {
		if err := needRoot(); err != nil {
			return err
		}
	}
	standInHome()
	// It may be an admin's, and every user can read these files.
	if os.Getenv("CHAINWATCH_TOKEN") != "" {
		warn(errors.Join(errors.New("CHAINWATCH_TOKEN is ignored with --managed; give a token for all users with --token-file"), os.Unsetenv("CHAINWATCH_TOKEN")))
	}
	cfg, changes, planErr := m.plan(s, e.token != "")
	if len(changes) == 0 || m.print && planErr != nil {
		return planErr
	}
	out := cmd.OutOrStdout()
	if m.print {
		return printFiles(out, changes)
	}
	if err := checkProtection(m.Program, cfg, changes); err != nil {
		return err
	}
	machine, err := planMachine(e, cfg, s.tokenFile != "", dryRun)
	if err != nil {
		return err
	}
	if err := apply(out, append([]wiring.Change{machine}, changes...), dryRun); err != nil || dryRun {
		return errors.Join(planErr, err)
	}
	finishManaged(cmd)
	return planErr
}

// standInHome lets settings pass their check under a device-management tool, which sets no HOME. Root uses no spool.
func standInHome() {
	if os.Getenv("HOME") == "" {
		warn(os.Setenv("HOME", "/"))
	}
}

// plan returns the settings and the files that are the same on each machine.
func (m *managedInstall) plan(s *settings, enrolling bool) (cfg client.Config, changes []wiring.Change, err error) {
	if m.Program == "" {
		own, err := wiringFor(s, nil)
		if err != nil {
			return cfg, nil, err
		}
		m.Program = own.Program
	}
	if !filepath.IsAbs(m.Program) || strings.ContainsAny(m.Program, "\"\\$\n") || !strings.HasPrefix(filepath.Base(m.Program), "chainwatch-emit") {
		return cfg, nil, fmt.Errorf("the program's path %q must be absolute, name chainwatch-emit, and hold no double quote, backslash or dollar sign", m.Program)
	}
	s.file = managedSettings
	saved, cfg, err := s.wanted(enrolling)
	if err != nil {
		return cfg, nil, err
	}
	if !strings.HasPrefix(cfg.URL, "http") {
		return cfg, nil, errors.New("a managed installation needs a collector, so url must start with http:// or https://")
	}
	if m.print && s.url == "" && cfg.URL == client.DefaultConfig().URL {
		return cfg, nil, errors.New("name the collector with --url, or each machine would send its events to itself")
	}
	if enrolling {
		cfg.Token = "" // The machine gets its own.
	}
	chosen := cfg.HTTPProxy
	if cfg.Managed = true; !m.print {
		cfg = withRoute(saved, cfg)
	}
	if proxy, err := url.Parse(cfg.HTTPProxy); err == nil && proxy.User != nil && cfg.HTTPProxy != chosen {
		return cfg, nil, fmt.Errorf("this shell's proxy has a login, and every user can read %s; name the proxy to save there, or none, in CHAINWATCH_HTTP_PROXY", managedSettings)
	}
	own, err := wiring.PlanManagedSettings(managedSettings, saved, cfg)
	if err != nil {
		return cfg, nil, err
	} else if strings.Contains(own.After, "${env:") {
		return cfg, nil, fmt.Errorf("%s names a variable, which any user could set; write its value there", managedSettings)
	}
	timer, err := wiring.PlanTimer(m.Managed, true)
	if err != nil {
		return cfg, nil, err
	}
	hooks, err := wiring.PlanManaged(m.Managed)
	if len(hooks) == 0 {
		return cfg, nil, err
	}
	return cfg, slices.Concat([]wiring.Change{own}, hooks, timer), err
}

func printFiles(out io.Writer, changes []wiring.Change) error {
	type file struct {
		Path    string `json:"path"`
		Owner   string `json:"owner"`
		Mode    string `json:"mode"`
		Content string `json:"content"`
	}
	var files []file
	for _, change := range changes {
		files = append(files, file{change.Path, "root", fmt.Sprintf("%#o", wiring.PublicMode), change.After})
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(files)
}

// checkProtection matters most for the program, which the timer runs as root.
func checkProtection(program string, cfg client.Config, changes []wiring.Change) error {
	if err := account.RootOnly(program); err != nil {
		return fmt.Errorf("the program %s is not safe to install: %w; put it in a folder of root's, such as /opt/chainwatch", program, err)
	}
	paths := []string{filepath.Join(managedDir, enrolmentFile), cmp.Or(cfg.CAFile, "/")}
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	for _, path := range paths {
		if err := account.RootOnly(path); err != nil {
			return fmt.Errorf("%s must be readable by all and writable only by root, but %w", path, err)
		}
	}
	return nil
}

// planMachine enrols if there is a token for that, and returns the file that is this machine's own.
func planMachine(e *enroller, cfg client.Config, newToken, dryRun bool) (wiring.Change, error) {
	machine, err := readEnrolment(managedDir)
	if err != nil {
		return wiring.Change{}, err
	}
	login, err := e.localAccount(machine)
	if err != nil {
		return wiring.Change{}, err
	}
	if login != machine.Account && machine.Token != "" && e.token == "" && !newToken {
		return wiring.Change{}, fmt.Errorf("this machine's token is for %s; give an enrolment token to hand the machine to %s", machine.User, login)
	} else if login != machine.Account {
		machine.User = ""
	}
	switch machine.Account = login; {
	case e.token != "" && dryRun:
		say(e.cmd.OutOrStdout(), "The machine would be enrolled, unless its token still works.")
	case e.token != "":
		cfg.Token, cfg.HTTPProxy = machine.Token, cmp.Or(cfg.HTTPProxy, direct)
		if cfg.Token, machine, err = e.enrol(cfg, machine, login); err != nil {
			return wiring.Change{}, err
		}
		machine.Token = cfg.Token
	case newToken:
		machine = enrolment{Account: login}
	}
	return wiring.Generated(filepath.Join(managedDir, enrolmentFile), machine.text(), "the account is "+login)
}

// enrolManaged completes an installation whose other files are in place.
func enrolManaged(cmd *cobra.Command, s *settings, e *enroller) error {
	if err := errors.Join(needRoot(), s.refuseFlags()); err != nil {
		return err
	}
	standInHome()
	cfg, loadErr := loadManaged()
	program, err := programPath()
	if err = errors.Join(loadErr, err); err != nil {
		return err
	}
	if err := checkProtection(program, cfg, []wiring.Change{{Path: managedSettings}}); err != nil {
		return err
	}
	machine, err := planMachine(e, cfg, false, false)
	if err == nil {
		err = apply(cmd.OutOrStdout(), []wiring.Change{machine}, false)
	}
	if err == nil {
		finishManaged(cmd)
	}
	return err
}

// finishManaged has the account take out its older hooks, wrap its servers and check in. The managed hooks work without that.
func finishManaged(cmd *cobra.Command) {
	warn(asEnrolledAccount(cmd, "install"))
	warn(switchTimer(cmd.Context(), true))
}

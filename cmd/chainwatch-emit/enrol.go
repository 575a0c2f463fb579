package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/cmd/chainwatch-emit/internal/account"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	enrolVariable = "CHAINWATCH_ENROL_TOKEN"
	enrolmentFile = "enrolment.yaml"
)

func enrolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enrol",
		Short: "Trade an enrolment token for a token of this machine's own",
		Long: `Trade an enrolment token for a token that is bound to this host and its person, and save that.
install does the same when it is given an enrolment token. A token that still works is kept.

Run it as root on a machine whose managed files a device-management tool has placed.
There it also starts the timer, and puts the account's MCP servers behind the proxy.`,
		Example: `  sudo chainwatch-emit enrol --enrol-token-file enrolment-token --account dana --user dana@corp.example
  chainwatch-emit enrol --url https://chainwatch.example --enrol-token-file enrolment-token`,
		Args: cobra.NoArgs,
	}
	s, e := addSettings(cmd), addEnroller(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := e.readToken(); err != nil {
			return err
		} else if e.token == "" {
			return errors.New("give an enrolment token with --enrol-token-file or " + enrolVariable)
		}
		if s.file == "" && isManaged() {
			return enrolManaged(cmd, s, e)
		}
		saved, cfg, err := s.wanted(true)
		if err == nil {
			cfg, err = saveOwnSettings(cmd, s, e, saved, cfg, false)
		}
		if err == nil {
			checkIn{}.sendBeside(cmd, cfg)
		}
		return err
	}
	return cmd
}

// enrolment records whose machine this is.
type enrolment struct {
	// Account is the local account that the timer of a managed machine looks at.
	Account string `yaml:"account,omitempty"`
	Host    string `yaml:"host,omitempty"`
	User    string `yaml:"user,omitempty"`
	// Issued is a hash of the URL and of the token that it gave.
	Issued string `yaml:"issued,omitempty"`
	// Token is that of a managed machine. It is not in the settings, which a device-management tool may replace.
	Token string `yaml:"token,omitempty"`
}

func issued(cfg client.Config) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(cfg.Destination()+"\x00"+cfg.Token)))[:16]
}

func readEnrolment(dir string) (e enrolment, err error) {
	path := filepath.Join(dir, enrolmentFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return e, nil
	}
	err = config.Load(&e, path, nil)
	return e, err
}

func (e enrolment) text() string {
	text, _ := yaml.Marshal(e) // It holds only strings.
	return string(text)
}

// enroller holds the flags of an enrolment.
type enroller struct {
	cmd                             *cobra.Command
	token, tokenFile, user, account string
	again                           bool
}

func addEnroller(cmd *cobra.Command) *enroller {
	e := &enroller{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&e.tokenFile, "enrol-token-file", "", "enrol with the token in `FILE` (or set "+enrolVariable+")")
	flags.StringVar(&e.token, "enrol-token", "", "enrol with this `TOKEN`, which other users can see while the command runs")
	flags.StringVar(&e.user, "user", "", "the `PERSON` to enrol the machine for (default: the account's name)")
	flags.StringVar(&e.account, "account", "", "that person's `LOGIN` on a managed machine (default: the one that ran sudo)")
	flags.BoolVar(&e.again, "enrol-again", false, "enrol even if the saved token still works, as for another group")
	cmd.MarkFlagsMutuallyExclusive("enrol-token-file", "enrol-token", "token-file")
	return e
}

// readToken leaves the token empty if none is given. A token file of the other kind outranks the variable.
func (e *enroller) readToken() (err error) {
	if e.tokenFile != "" {
		if e.token, err = readTokenFile(e.tokenFile); err == nil && e.token == "" {
			err = fmt.Errorf("%s is empty", e.tokenFile)
		}
	} else if !e.cmd.Flags().Changed("token-file") {
		e.token = cmp.Or(e.token, os.Getenv(enrolVariable))
	}
	if err == nil && e.token == "" && (e.again || e.user != "" || e.cmd.Flags().Changed("enrol-token")) {
		err = errors.New("there is no enrolment token; give one with --enrol-token-file or " + enrolVariable)
	}
	return err
}

// realUser is the account of the person who runs this. It is empty for root, who is nobody in particular.
func realUser() string {
	name := (&settings{ignoreEnv: true}).here().User
	if os.Geteuid() == 0 {
		name = os.Getenv("SUDO_USER")
	}
	if name == "root" {
		return ""
	}
	return name
}

// localAccount chooses the account that a managed machine reports on. Once it is chosen, another administrator's sudo does not change it.
func (e *enroller) localAccount(last enrolment) (string, error) {
	name := e.account
	if name == "" && e.user != "" {
		if _, err := account.Named(e.user); err == nil {
			name = e.user
		}
	}
	if name = cmp.Or(name, last.Account, realUser()); name == "" {
		return "", errors.New("whose machine is this? Name that person's login with --account")
	}
	who, err := account.Named(name)
	if err != nil {
		return "", err
	}
	// A directory service takes several spellings, and a check-in knows the account by this one.
	return who.Username, nil
}

// enrol returns the token to use with cfg: cfg's own, if an enrolment of this person and host gave it and the server still takes it.
func (e *enroller) enrol(cfg client.Config, last enrolment, login string) (token string, now enrolment, err error) {
	host, err := os.Hostname()
	if err != nil {
		return "", now, err
	}
	now = enrolment{Account: last.Account, Host: host, User: cmp.Or(e.user, last.User, login), Issued: issued(cfg)}
	if now.User == "" {
		return "", now, errors.New("root is nobody in particular; name the person with --user")
	}
	ctx, cancel := context.WithTimeout(e.cmd.Context(), 3*serverPatience)
	defer cancel()
	out := e.cmd.OutOrStdout()
	if !e.again && now.Issued == last.Issued && now.Host == last.Host && now.User == last.User {
		refused, err := client.TokenRefused(ctx, cfg)
		if err != nil {
			warn(fmt.Errorf("the saved token could not be tried: %w", err))
		}
		if !refused {
			say(out, "%s is already enrolled for %s, and keeps its token.", now.Host, now.User)
			return cfg.Token, now, nil
		}
	}
	enrolled, err := client.Enrol(ctx, cfg, e.token, schemas.Enrolment{Host: now.Host, User: now.User})
	if err != nil {
		return "", now, err
	}
	cfg.Token = enrolled.Token
	now.Issued = issued(cfg)
	where := "the tenant " + enrolled.Tenant
	if enrolled.Group != "" {
		where = "the group " + enrolled.Group + " of " + where
	}
	say(out, "Enrolled %s for %s, in %s.", now.Host, now.User, where)
	return cfg.Token, now, nil
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/chainwatch/chainwatch/cmd/chainwatch-emit/internal/account"
	"github.com/chainwatch/chainwatch/producers/client"
)

// direct is the http_proxy that ignores the proxy variables.
const direct = "none"

// cleanEnv undoes the variables that Go's library reads by itself. A courier inherits the result.
func (s *settings) cleanEnv() error {
	var errs []error
	if s.ignoreEnv {
		s.followManaged()
	}
	if s.managed {
		// A container may run under a number that no account has. Its variables are then all there is.
		if who, err := account.Current(); err == nil {
			s.home, errs = who.HomeDir, append(errs, os.Setenv("USER", who.Username))
		}
		s.ignoreEnv = true
	}
	if s.ignoreEnv {
		errs = append(errs, os.Unsetenv("SSL_CERT_FILE"), os.Unsetenv("SSL_CERT_DIR"), os.Unsetenv("TMPDIR"))
	}
	if s.home != "" {
		errs = append(errs, os.Setenv("HOME", s.home), os.Setenv("USERPROFILE", s.home))
	}
	return errors.Join(errs...)
}

// sendsSavedToken reports whether the token that would be sent is the file's.
func (s *settings) sendsSavedToken(cfg client.Config) bool {
	return cfg.Token != "" && strings.HasPrefix(cfg.URL, "http") && s.tokenFile == "" && os.Getenv("CHAINWATCH_TOKEN") == ""
}

// redirected says that a variable would send the saved token to another URL.
func (s *settings) redirected(saved, cfg client.Config) error {
	if !s.sendsSavedToken(cfg) || s.url != "" || cfg.Destination() == saved.Destination() {
		return nil
	}
	return fmt.Errorf("the token in %s is not sent to CHAINWATCH_URL, which is not the URL saved with it; give a token too, or use --url", s.path())
}

// guardToken keeps a saved token from any other URL, and any proxy that could read it, that a variable names.
func (s *settings) guardToken(saved, cfg client.Config) client.Config {
	if err := s.redirected(saved, cfg); err != nil {
		warn(err)
		cfg.Token = ""
	}
	otherAuthority := os.Getenv("SSL_CERT_FILE")+os.Getenv("SSL_CERT_DIR")+os.Getenv("CHAINWATCH_CA_FILE") != ""
	if s.sendsSavedToken(cfg) && (otherAuthority || strings.HasPrefix(cfg.URL, "http:")) {
		cfg.HTTPProxy = cmp.Or(saved.HTTPProxy, direct)
	}
	return cfg
}

// withRoute turns the standard variables for proxies and certificates into settings, for hooks that will ignore them.
func withRoute(saved, cfg client.Config) client.Config {
	request, err := http.NewRequest(http.MethodPost, cfg.URL, nil)
	if err != nil || !strings.HasPrefix(cfg.URL, "http") {
		return cfg
	}
	// A saved proxy gives way to a newer one, and does not follow to another URL.
	if cfg.HTTPProxy == saved.HTTPProxy && cfg.HTTPProxy != direct && os.Getenv("CHAINWATCH_HTTP_PROXY") == "" {
		if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
			cfg.HTTPProxy = proxy.String()
		} else if cfg.Destination() != saved.Destination() {
			cfg.HTTPProxy = ""
		}
	}
	if request.URL.Scheme == "https" {
		cfg.CAFile = cmp.Or(cfg.CAFile, os.Getenv("SSL_CERT_FILE"))
	}
	return cfg
}

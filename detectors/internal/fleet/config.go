package fleet

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// Config holds the settings.
type Config struct {
	// IndicatorLife is how long an indicator holds after the attack that last confirmed it. 0 makes none.
	IndicatorLife time.Duration `yaml:"indicator_life"`
	// BlockUnconfirmed lets every critical attack's indicators block at once, without a verdict.
	BlockUnconfirmed bool `yaml:"block_unconfirmed"`
	// Popular is the number of sessions whose use of a destination keeps it from becoming an indicator.
	Popular int `yaml:"popular"`
	// Learning is how long a tenant is watched before anything is first seen, and a host before it can fall silent.
	Learning time.Duration `yaml:"learning"`
	// Silence is the shortest pause of a host's events that is reported.
	Silence time.Duration `yaml:"silence"`
	// Allow lists what is never first seen and never an indicator, and Deny what no agent may use.
	Allow Lists `yaml:"allow"`
	Deny  Lists `yaml:"deny"`
	// AllowOnly denies what an allow list leaves out, unless that list is empty.
	AllowOnly bool `yaml:"allow_only"`
}

// Lists hold names, in which * stands for any characters but a slash.
type Lists struct {
	// Servers are names of servers.
	Servers []string `yaml:"servers"`
	// Tools are "tool" or "server/tool".
	Tools []string `yaml:"tools"`
	// Destinations are mail addresses, accounts and domains. A domain covers its subdomains and their mail addresses.
	Destinations []string `yaml:"destinations"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config {
	return Config{IndicatorLife: 7 * 24 * time.Hour, Popular: 10, Learning: 24 * time.Hour, Silence: time.Hour}
}

// Validate reports the first setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case c.IndicatorLife < 0 || c.Learning < 0:
		return errors.New("fleet: indicator_life and learning cannot be negative")
	case c.Popular < 1 || c.Popular > 1000:
		return fmt.Errorf("fleet: popular is %d: use 1 to 1000", c.Popular)
	case c.Silence < 2*beatEvery:
		return fmt.Errorf("fleet: silence is %s: use %s or more", c.Silence, 2*beatEvery)
	}
	for _, lists := range []Lists{c.Allow, c.Deny} {
		for _, pattern := range slices.Concat(lists.Servers, lists.Tools, lists.Destinations) {
			if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
				return fmt.Errorf("fleet: a list has %q, which is no name or pattern", pattern)
			}
		}
		for _, pattern := range lists.Destinations {
			if strings.Contains(pattern, "/") || pattern[0] == '.' || pattern[0] == '@' {
				return fmt.Errorf("fleet: a list of destinations has %q: give a bare name such as example.com, an address or an account", pattern)
			}
		}
	}
	return nil
}

func (l *Lists) of(kind string) []string {
	switch kind {
	case kindServer:
		return l.Servers
	case kindTool:
		return l.Tools
	}
	return l.Destinations
}

func (l *Lists) has(n name) bool {
	return slices.ContainsFunc(l.of(n.Kind), func(pattern string) bool {
		pattern, text := strings.ToLower(pattern), strings.ToLower(n.Text)
		switch {
		case n.Kind == kindTool && !strings.Contains(pattern, "/"):
			text = text[strings.LastIndexByte(text, '/')+1:]
		case n.Kind == kindDestination:
			pattern = strings.ReplaceAll(pattern, " ", "")
			text, _, _ = strings.Cut(text, "/")
			if covers(pattern, text) {
				return true
			}
		}
		matched, _ := path.Match(pattern, text)
		return matched
	})
}

// denies gives the reason why a name may not be used, if there is one.
func (c *Config) denies(n name) string {
	switch {
	case c.Deny.has(n):
		return "is on the deny list"
	case c.AllowOnly && len(c.Allow.of(n.Kind)) > 0 && !c.Allow.has(n):
		return "is not on the allow list"
	}
	return ""
}

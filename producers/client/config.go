package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Config says where events go and what is done to them first.
type Config struct {
	// URL chooses the destination: http:// or https:// for a collector, nats:// or
	// kafka:// for the bus, file: for a file of event lines.
	URL string `yaml:"url"`
	// Token is the collector's bearer token.
	Token string `yaml:"token"`
	// CAFile names PEM certificates to trust in place of the system's.
	CAFile string `yaml:"ca_file"`
	// HTTPProxy is the URL of the proxy on the way to a collector, or "none".
	// When it is empty, HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose.
	HTTPProxy string `yaml:"http_proxy"`
	// Tenant is given to events that name none. A collector takes it from the token instead.
	Tenant string `yaml:"tenant"`

	// Dir holds the spool and the machine's redaction key. Clients may share it.
	Dir string `yaml:"-"`
	// SpoolBytes bounds the spool. Beyond it, new events are dropped and counted.
	SpoolBytes int64 `yaml:"spool_bytes"`

	// KeepSecrets turns redaction on this machine off.
	KeepSecrets bool `yaml:"keep_secrets"`
	// RedactKey keys the fingerprints of secrets where there is no Token, which carries its
	// tenant's key after a dot. With neither, a key is made for this machine and kept in Dir.
	RedactKey string `yaml:"redact_key"`
	// MetadataOnly leaves out prompts, replies, arguments, results and tool descriptions.
	MetadataOnly bool `yaml:"metadata_only"`

	// Managed says that an administrator made these settings. The first Check then asks for the server's policy,
	// where otherwise the first delivery brings it.
	Managed bool `yaml:"managed"`
	// Enforce makes Check wait for a verdict, unless the server's policy sets a mode. It needs a collector.
	Enforce bool `yaml:"enforce"`
	// Deadline is how long Check waits. It grows, up to 20s, while more than 8 checks that share Dir wait at once.
	Deadline time.Duration `yaml:"deadline"`
	// FailClosed makes Check block when no verdict comes, unless the server's policy says what to do.
	FailClosed bool `yaml:"fail_closed"`

	// Warn, when set, is told of trouble that no call returns, such as a failed background delivery.
	Warn func(error) `yaml:"-"`
}

// DefaultConfig sends to a `chainwatch up` on this machine.
func DefaultConfig() Config {
	cfg := Config{URL: "http://127.0.0.1:8470", SpoolBytes: 256 << 20, Deadline: time.Second}
	// Only the home folder: MCP clients strip most other variables from a server's environment.
	if home, err := os.UserHomeDir(); err == nil {
		cfg.Dir = filepath.Join(home, ".chainwatch-emit")
	}
	return cfg
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch scheme := c.scheme(); scheme {
	case "file":
		if c.file() == "" {
			return errors.New("url: file: needs a path")
		}
	case "http", "https":
		if parsed, err := url.Parse(c.URL); err != nil || parsed.Host == "" {
			return fmt.Errorf("url: want %s://HOST[:PORT]", scheme)
		}
	case "nats", "nats+tls", "kafka", "kafka+tls":
		if _, err := c.busConfig(); err != nil {
			return err
		}
	default:
		return errors.New("url: must start with file:, http://, https://, nats:// or kafka://")
	}
	if _, err := c.httpProxy(); err != nil {
		return err
	}
	switch {
	case c.Dir == "" && c.scheme() != "file":
		return errors.New("no folder for the spool: the home folder is not known")
	case strings.ContainsFunc(c.token(), func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("token: holds a space or a character that no token has")
	case c.SpoolBytes < 64<<10:
		return fmt.Errorf("spool_bytes: %d is less than 65536", c.SpoolBytes)
	case c.Deadline < time.Millisecond || c.Deadline > longestDeadline:
		return fmt.Errorf("deadline: %s is not between 1ms and 20s", c.Deadline)
	case c.Enforce && !strings.HasPrefix(c.scheme(), "http"):
		return errors.New("enforce: only a collector gives verdicts, so url must start with http:// or https://")
	case c.FailClosed && !c.Enforce:
		return errors.New("fail_closed: has no effect without enforce")
	}
	return nil
}

// Destination returns URL without its passwords, fit to be shown.
func (c Config) Destination() string {
	if c.scheme() == "file" {
		return c.URL
	}
	return strings.TrimRight(userInfo.ReplaceAllString(c.URL, "$1"), "/")
}

var userInfo = regexp.MustCompile(`(//|,)[^/,]*@`)

func (c Config) httpProxy() (func(*http.Request) (*url.URL, error), error) {
	switch c.HTTPProxy {
	case "":
		return http.ProxyFromEnvironment, nil
	case "none":
		return nil, nil
	}
	parsed, err := url.Parse(c.HTTPProxy)
	if err != nil || parsed.Host == "" {
		return nil, errors.New("http_proxy: want http://HOST[:PORT], or none")
	}
	return http.ProxyURL(parsed), nil
}

func (c Config) token() string { return strings.TrimSpace(c.Token) }

// tenantKey is the part of the token that all of a tenant's tokens share.
func (c Config) tenantKey() string {
	_, key, _ := strings.Cut(c.token(), ".")
	return key
}

func (c Config) scheme() string {
	scheme, _, _ := strings.Cut(c.URL, ":")
	return scheme
}

// file returns the path in a file: URL, taken literally so that any file name works.
func (c Config) file() string {
	return strings.TrimPrefix(strings.TrimPrefix(c.URL, "file:"), "//")
}

package notifier

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config is the section `notify`.
type Config struct {
	// ConsoleURL is where people reach this system, for the link in each message.
	ConsoleURL string `yaml:"console_url"`
	// Routes say who hears of what. An incident goes to every route that it matches.
	Routes []Route `yaml:"routes"`
	// Burst is how many messages of one severity a route sends for one tenant in a Window.
	// The rest go out as one digest when the window ends.
	Burst  int           `yaml:"burst"`
	Window time.Duration `yaml:"window"`
	// Timeout bounds one attempt to deliver.
	Timeout time.Duration `yaml:"timeout"`
	// MinBackoff is the wait after a first failure. It doubles up to MaxBackoff.
	MinBackoff time.Duration `yaml:"min_backoff"`
	MaxBackoff time.Duration `yaml:"max_backoff"`
}

// Route sends the incidents that it matches to one sink.
type Route struct {
	// Name keys the route's progress. A new name is a new route.
	Name string `yaml:"name"`
	// Severity is the least that is sent: warning (also when empty) or critical.
	Severity schemas.Severity `yaml:"severity"`
	// Tenants and Rules narrow the route. An empty list matches all.
	Tenants []string `yaml:"tenants"`
	Rules   []string `yaml:"rules"`

	// Sink is webhook, slack, pagerduty, alertmanager or ocsf.
	Sink string `yaml:"sink" config:"enum"`
	// URL is where messages are posted. For Alertmanager it is the server's address.
	URL string `yaml:"url"`
	// Secret is a webhook's signing secret (whsec_...) or PagerDuty's routing key.
	Secret string `yaml:"secret"`
	// File is where OCSF lines are appended, in place of a URL.
	File string `yaml:"file"`
	// Headers are added to each request, as for Authorization.
	Headers map[string]string `yaml:"headers"`
	// TLS names a private authority or a client certificate.
	TLS config.TLS `yaml:"tls"`
}

// DefaultConfig has no route.
func DefaultConfig() Config {
	return Config{Burst: 10, Window: time.Minute, Timeout: 15 * time.Second, MinBackoff: time.Second, MaxBackoff: time.Minute}
}

var (
	routeName  = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)
	headerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
)

// Validate checks the settings without connecting. Its errors quote no URL or secret.
func (c Config) Validate() error {
	switch {
	case c.ConsoleURL != "" && !webURL(c.ConsoleURL):
		return errors.New("console_url must start with http:// or https://")
	case c.Burst < 1:
		return errors.New("burst must be at least 1")
	case min(c.Window, c.Timeout, c.MinBackoff) <= 0:
		return errors.New("window, timeout and min_backoff must be positive, as in 30s")
	case c.MaxBackoff < c.MinBackoff:
		return errors.New("max_backoff must not be less than min_backoff")
	}
	seen := map[string]bool{}
	for i, route := range c.Routes {
		if !routeName.MatchString(route.Name) {
			return fmt.Errorf("route %d: name must be 1 to 40 lower-case letters, digits and hyphens", i+1)
		}
		if seen[route.Name] {
			return fmt.Errorf("two routes are named %s", route.Name)
		}
		seen[route.Name] = true
		if err := route.validate(); err != nil {
			return fmt.Errorf("route %s: %w", route.Name, err)
		}
	}
	return nil
}

func (r Route) validate() error {
	if _, err := r.format(); err != nil {
		return err
	}
	for name, value := range r.Headers {
		if !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
			return fmt.Errorf("header %.40q has a bad name, or a line break in its value", name)
		}
	}
	switch {
	case r.least() != schemas.Warning && r.least() != schemas.Critical:
		return fmt.Errorf("severity is %q; use warning or critical", r.Severity)
	case r.Secret != "" && r.Sink != "webhook" && r.Sink != "pagerduty":
		return fmt.Errorf("%s takes no secret; put credentials in headers", r.Sink)
	case r.File != "" && (r.Sink != "ocsf" || r.URL != ""):
		return errors.New("file is for the ocsf sink, in place of url")
	case r.File == "" && !webURL(r.address()):
		return errors.New("url must start with http:// or https://")
	}
	return nil
}

func (r Route) least() schemas.Severity { return cmp.Or(r.Severity, schemas.Warning) }

func (r Route) address() string {
	const alerts = "/api/v2/alerts"
	switch r.Sink {
	case "pagerduty":
		return cmp.Or(r.URL, "https://events.pagerduty.com/v2/enqueue")
	case "alertmanager":
		return strings.TrimSuffix(strings.TrimRight(r.URL, "/"), alerts) + alerts
	}
	return r.URL
}

func (r Route) format() (format, error) {
	switch r.Sink {
	case "webhook":
		_, err := r.signingKey()
		return format{write: webhookBodies, digests: true}, err
	case "slack":
		return format{write: slackBodies, digests: true}, nil
	case "pagerduty":
		if len(r.Secret) != 32 {
			return format{}, errors.New("secret must be PagerDuty's routing key, of 32 characters")
		}
		return format{write: pagerDuty(r.Secret).bodies, digests: true, triage: true}, nil
	case "alertmanager":
		return format{write: alertmanagerBodies, triage: true}, nil
	case "ocsf":
		return format{write: ocsfBodies, triage: true}, nil
	}
	return format{}, fmt.Errorf("sink is %.40q; use webhook, slack, pagerduty, alertmanager or ocsf", r.Sink)
}

func (r Route) signingKey() ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Secret, "whsec_"))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New(`secret must be whsec_ and 24 to 64 bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return key, nil
}

func webURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

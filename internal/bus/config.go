package bus

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/config"
)

// Config says where the broker is and how the logs on it are laid out.
type Config struct {
	// URL is nats://HOST:PORT or kafka://HOST:PORT, with more hosts after commas.
	// The schemes nats+tls and kafka+tls turn TLS on. Empty means embedded NATS.
	URL string `yaml:"url"`
	// User and Password log in. On NATS, a password alone is a token.
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	// CredentialsFile is a NATS .creds file.
	CredentialsFile string `yaml:"credentials_file"`
	// SASL is how Kafka checks User: plain, scram-sha-256 or scram-sha-512.
	SASL string `yaml:"sasl" config:"enum"`
	// TLS names certificates. Setting any of them turns TLS on.
	TLS config.TLS `yaml:"tls"`
	// Prefix starts the name of every stream, topic and group.
	Prefix string `yaml:"prefix"`
	// Partitions bounds the number of busy workers. It cannot change once data is stored.
	Partitions int `yaml:"partitions"`
	// Replicas is how many brokers hold each log.
	Replicas int `yaml:"replicas"`
	// Retention is how long the logs keep a record, read or not.
	Retention time.Duration `yaml:"retention"`
	// MaxBytes bounds each log, over all its partitions. 0 is no bound.
	MaxBytes int64 `yaml:"max_bytes"`
	// MemberTimeout is how long a dead or frozen consumer keeps its partitions.
	MemberTimeout time.Duration `yaml:"member_timeout"`
	// StallAfter is how long a partition with a backlog may make no progress before it counts as stalled.
	StallAfter time.Duration `yaml:"stall_after"`
	// Fsync makes embedded NATS reach the disk before each acknowledgement.
	Fsync bool `yaml:"fsync"`
}

const defaultStallAfter = 30 * time.Second

// DefaultConfig is embedded NATS.
func DefaultConfig() Config {
	return Config{
		SASL: "plain", Prefix: "chainwatch", Partitions: 16, Replicas: 1,
		Retention: 72 * time.Hour, MemberTimeout: 10 * time.Second, StallAfter: defaultStallAfter,
	}
}

// Embedded reports whether no outside broker is named.
func (c Config) Embedded() bool { return c.URL == "" }

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case !regexp.MustCompile(`^[a-zA-Z0-9]{1,40}$`).MatchString(c.Prefix):
		return fmt.Errorf("prefix is %q: use 1 to 40 letters and digits", c.Prefix)
	case c.Partitions < 1 || c.Partitions > 1024:
		return fmt.Errorf("partitions is %d, not from 1 to 1024", c.Partitions)
	case c.Replicas < 1 || c.Replicas > 5:
		return fmt.Errorf("replicas is %d, not from 1 to 5", c.Replicas)
	case c.Retention < time.Second:
		return errors.New("retention must be at least 1s")
	case c.MaxBytes != 0 && c.MaxBytes < int64(c.Partitions)<<20:
		return errors.New("max_bytes must be 0, or at least 1 MiB for each partition")
	case c.MemberTimeout < time.Second:
		return errors.New("member_timeout must be at least 1s")
	case c.StallAfter != 0 && c.StallAfter < time.Second:
		return errors.New("stall_after must be at least 1s")
	case !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512"}, c.SASL):
		return fmt.Errorf("sasl is %q, not plain, scram-sha-256 or scram-sha-512", c.SASL)
	case c.Embedded() && c.Replicas > 1:
		return errors.New("replicas must be 1 on the embedded broker")
	case c.Embedded():
		return nil
	case c.Fsync:
		return errors.New("fsync applies only to the embedded broker: set it on your own broker instead")
	}
	_, _, err := c.options()
	return err
}

// options takes the URL apart. Its errors never quote the URL, which may hold a password.
func (c Config) options() (kind string, o broker.Options, err error) {
	o = broker.Options{
		User: c.User, Password: c.Password, Credentials: c.CredentialsFile, SASL: c.SASL,
		Prefix: c.Prefix, Replicas: c.Replicas, Timeout: c.MemberTimeout,
	}
	scheme, hosts, _ := strings.Cut(c.URL, "://")
	kind, secure := strings.CutSuffix(scheme, "+tls")
	if kind == "tls" { // NATS's own spelling
		kind, secure = "nats", true
	}
	port := map[string]string{"nats": "4222", "kafka": "9092"}[kind]
	if port == "" {
		return "", o, errors.New("url must start with nats://, nats+tls://, kafka:// or kafka+tls://")
	}
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("//" + strings.TrimPrefix(strings.TrimSpace(host), scheme+"://"))
		if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
			return "", o, errors.New("url must list HOST:PORT after its scheme, with commas between")
		}
		if password, ok := u.User.Password(); ok {
			o.User, o.Password = u.User.Username(), password
		} else if u.User != nil && kind == "nats" && o.Password == "" {
			o.Password = u.User.Username()
		} else if u.User != nil {
			o.User = u.User.Username()
		}
		if u.Port() == "" {
			u.Host = strings.TrimSuffix(u.Host, ":") + ":" + port
		}
		o.Addresses = append(o.Addresses, u.Host)
	}
	if secure || c.TLS != (config.TLS{}) {
		o.TLS, err = c.TLS.Client()
	}
	return kind, o, err
}

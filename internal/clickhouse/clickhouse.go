// Package clickhouse connects to ClickHouse, keeps its tables up to date, and reads and writes chainwatch's records.
// It can also run the engine itself, in a child process, which is then reached like any other server.
package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/chainwatch/chainwatch/internal/config"
)

const defaultDatabase = "chainwatch"

var (
	plainName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	tenantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
)

// Config is the section `clickhouse`.
type Config struct {
	// DSN names a server, as in clickhouse://user:password@host:9440/chainwatch?secure=true.
	// When it is empty, `up` runs the embedded engine.
	DSN string `yaml:"dsn"`
	// TLS turns TLS on when any of its files is named.
	TLS config.TLS `yaml:"tls"`
	// Cluster makes a new database and its tables replicated over the cluster of this name.
	Cluster string `yaml:"cluster"`
	// EventDays and AlertDays say how long records are kept. 0 keeps them for ever.
	EventDays int `yaml:"event_days"`
	AlertDays int `yaml:"alert_days"`
	// Tenants gives some of them another retention, shorter or longer.
	Tenants map[string]TenantRetention `yaml:"tenants"`

	Embedded EmbeddedConfig `yaml:"embedded"`
}

// DefaultConfig keeps events for a month and alerts for a year.
func DefaultConfig() Config { return Config{EventDays: 30, AlertDays: 365} }

// Validate checks the settings without connecting.
func (c Config) Validate() error {
	const maxDays = 3650
	for tenant, own := range c.Tenants {
		if !tenantName.MatchString(tenant) {
			return fmt.Errorf("tenants has %.80q, which is no tenant's name: use up to 64 letters, digits, dots, dashes and underscores", tenant)
		}
		for _, days := range []*int{own.EventDays, own.AlertDays} {
			if days != nil && (*days < 0 || *days > maxDays) {
				return fmt.Errorf("tenants.%s: event_days and alert_days must be from 0 (keep for ever) to %d", tenant, maxDays)
			}
		}
	}
	switch {
	case min(c.EventDays, c.AlertDays) < 0 || max(c.EventDays, c.AlertDays) > maxDays:
		return fmt.Errorf("event_days and alert_days must be from 0 (keep for ever) to %d", maxDays)
	case c.Embedded.Port < 0 || c.Embedded.Port > 65535:
		return errors.New("embedded.port must be from 0 (any free port) to 65535")
	case strings.ContainsAny(c.Cluster, `'\`):
		return errors.New("cluster must not hold quotes or backslashes")
	case c.DSN == "" && c.Cluster != "":
		return errors.New("cluster needs a dsn: the embedded engine is a single server")
	case c.DSN == "":
		return nil
	}
	_, err := c.options()
	return err
}

func (c Config) options() (*client.Options, error) {
	// The parser's own message would quote the password.
	if _, err := url.Parse(c.DSN); err != nil || !strings.Contains(c.DSN, "://") {
		return nil, errors.New("dsn must look like clickhouse://user:password@host:9000/chainwatch, with the password percent-encoded")
	}
	options, err := client.ParseDSN(c.DSN)
	if err != nil {
		return nil, fmt.Errorf("dsn: %w", err)
	}
	if options.Auth.Database == "" {
		options.Auth.Database = defaultDatabase
	}
	if !plainName.MatchString(options.Auth.Database) {
		return nil, fmt.Errorf("dsn: the database name %q may hold only letters, digits and underscores", options.Auth.Database)
	}
	if options.DialTimeout == 0 {
		options.DialTimeout = 10 * time.Second
	}
	// Each pooled connection would otherwise keep a buffer as large as its largest insert.
	options.FreeBufOnConnRelease = true
	if options.MaxOpenConns == 0 {
		options.MaxOpenConns = 32
	}
	if c.TLS != (config.TLS{}) {
		options.TLS, err = c.TLS.Client()
	}
	return options, err
}

// DB is a pool of connections to chainwatch's database. It is safe for concurrent use.
type DB struct {
	driver.Conn
	config   Config
	migrated atomic.Bool
	// inserting are the settings of every insert of records.
	inserting client.Settings
	// eventDays is the longest retention in force, and warnings are what Migrate found amiss.
	eventDays atomic.Int64
	warnings  atomic.Pointer[[]string]
	recounts  recounts
}

// Open does not connect, so it succeeds while the server is away.
func Open(c Config) (*DB, error) {
	if c.DSN == "" {
		return nil, errors.New("no ClickHouse is configured: set clickhouse.dsn")
	}
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	conn, err := client.Open(options)
	if err != nil {
		return nil, err
	}
	return &DB{Conn: conn, config: c, inserting: insertSettings(options.Settings)}, nil
}

// ReadOnly makes the server refuse any change by a query that runs under the returned context.
func ReadOnly(ctx context.Context) context.Context {
	return client.Context(ctx, client.WithSettings(client.Settings{"readonly": 2}))
}

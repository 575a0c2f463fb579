// Package bus gives partitioned logs, consumer groups, tables and saved state,
// the same on NATS JetStream and on Kafka. It links no broker server.
package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/bus/jetstream"
	"github.com/chainwatch/chainwatch/internal/bus/kafka"
)

// Topic names a partitioned log, in lower-case letters. It is created on first use.
type Topic string

// The topics of the pipeline. Values are JSON, and keys come from SessionKey.
const (
	Events   Topic = "events"
	Findings Topic = "findings"
)

// Cases brings alerts and triage to their incident, and Incidents holds every change of one.
// Their values are incident.Input and incident.Update.
const (
	Cases     Topic = "cases"
	Incidents Topic = "incidents" + singleSuffix
)

// Sightings brings what sessions saw to the fleet detectors, keyed by subject, and Indicators holds what those learn.
const (
	Sightings  Topic = "sightings"
	Indicators Topic = "indicators" + singleSuffix
)

const singleSuffix = "-single"

// Single names a topic with one partition, for little traffic that needs one order.
func Single(name string) Topic { return Topic(name + singleSuffix) }

func (t Topic) single() bool { return strings.HasSuffix(string(t), singleSuffix) }

// ErrFenced is what a former owner of a partition gets when it commits.
var ErrFenced = broker.ErrFenced

// SessionKey is the key of a session's events and findings.
func SessionKey(tenant, session string) string { return tenant + "\x00" + session }

// format is what every process on a bus must agree on.
type format struct {
	Version    int    `json:"version"`
	Hash       string `json:"hash"`
	Partitions int    `json:"partitions"`
}

const (
	formatVersion = 1
	formatHash    = "fnv1a-64"
	// requestTimeout bounds one exchange with the broker.
	requestTimeout = 15 * time.Second
	retryPause     = 250 * time.Millisecond
)

// role says what a connection may change on the broker.
type role int

const (
	emitter role = iota // nothing
	visitor             // it creates what is missing
	server              // it also sets the logs' limits
)

// Bus is a connection to the broker. It is safe for concurrent use.
type Bus struct {
	broker broker.Broker
	config Config
	log    zerolog.Logger
	role   role

	// life ends at Close, which then waits for followers.
	life      context.Context
	end       context.CancelFunc
	followers sync.WaitGroup

	ensured sync.Map // by log name: a *creation
	lanes   sync.Map // by laneKey: a *lane
	groups  sync.Map // by Group: the *atomic.Int64 of messages missed
	tables  sync.Map // by name: a *Table
	held    sync.Map // by Place: a *holding

	refusals refusals
	// origin is where a log starts of which retention has taken nothing.
	origin int64

	// refused counts the partitions that wait for a newer release.
	refused atomic.Int64
}

// Open connects for a server. It creates what is missing, gives the logs the
// configured limits, and checks that the stored data has the configured layout.
func Open(ctx context.Context, config Config, log zerolog.Logger) (*Bus, error) {
	return open(ctx, config, log, server)
}

// Attach connects for a command. It leaves what exists as it is, so that a
// command run without the servers' config cannot shorten their retention.
func Attach(ctx context.Context, config Config) (*Bus, error) {
	return open(ctx, config, zerolog.Nop(), visitor)
}

// Dial connects for publishing only. It creates nothing, and takes the partition count from the broker.
func Dial(ctx context.Context, config Config) (*Bus, error) {
	return open(ctx, config, zerolog.Nop(), emitter)
}

func open(ctx context.Context, config Config, log zerolog.Logger, as role) (*Bus, error) {
	if err := config.Validate(); err != nil {
		return nil, fmt.Errorf("bus: %w", err)
	}
	kind, options, err := config.options()
	if err != nil {
		return nil, fmt.Errorf("bus: %w", err)
	}
	options.Log, options.SetLimits = log, as == server
	b := &Bus{config: config, log: log, role: as}
	where := kind + " at " + strings.Join(options.Addresses, ",")
	connect := jetstream.Connect
	if kind == "kafka" {
		connect = kafka.Connect
	} else {
		b.origin = broker.MaxEntries
	}
	if b.broker, err = connect(ctx, options); err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", where, err)
	}
	b.life, b.end = context.WithCancel(context.WithoutCancel(ctx))
	if as == visitor && kind == "nats" {
		err = b.checkJetStream(ctx)
	}
	if err == nil {
		err = b.checkFormat(ctx)
	}
	if err == nil {
		err = errors.Join(b.ensureTopic(ctx, Events), b.ensureTopic(ctx, Findings))
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	return b, nil
}

// checkFormat compares with the first entry of a log, so that of two first starts one wins.
func (b *Bus) checkFormat(ctx context.Context) error {
	log := broker.Log{Name: "format", Partitions: 1}
	if err := b.ensure(ctx, log); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	entry, err := b.broker.Get(ctx, log, 0, -1)
	if errors.Is(err, broker.ErrMissing) {
		if b.role == emitter {
			return fmt.Errorf("no chainwatch server has used the prefix %q here: start one first", b.config.Prefix)
		}
		ours, _ := json.Marshal(format{formatVersion, formatHash, b.config.Partitions})
		if _, err = b.broker.Append(ctx, log, 0, []broker.Entry{{Value: ours}}); err == nil {
			entry, err = b.broker.Get(ctx, log, 0, -1)
		}
	}
	var stored format
	if err == nil {
		err = json.Unmarshal(entry.Value, &stored)
	}
	switch {
	case err != nil:
		return fmt.Errorf("read the stored format: %w", err)
	case stored.Version != formatVersion || stored.Hash != formatHash || stored.Partitions < 1:
		return fmt.Errorf("the data is in format %d (%s) and this build reads %d (%s): upgrade chainwatch",
			stored.Version, stored.Hash, formatVersion, formatHash)
	case b.role == server && stored.Partitions != b.config.Partitions:
		return fmt.Errorf("the data has %d partitions and bus.partitions is %d: a change would split live sessions, so set it back or use a new bus.prefix",
			stored.Partitions, b.config.Partitions)
	}
	b.config.Partitions = stored.Partitions
	return nil
}

// Close stops all tails and tables, and disconnects. Consumers should have returned.
func (b *Bus) Close() {
	b.end()
	b.followers.Wait()
	b.broker.Close()
}

// Ping reports whether the broker answers.
func (b *Bus) Ping(ctx context.Context) error { return b.broker.Ping(ctx) }

// StallAfter returns that setting.
func (b *Bus) StallAfter() time.Duration { return cmp.Or(b.config.StallAfter, defaultStallAfter) }

// Partitions returns the number of partitions of a topic.
func (b *Bus) Partitions(topic Topic) int {
	if topic.single() {
		return 1
	}
	return b.config.Partitions
}

// Partition returns where the records with a key go.
func (b *Bus) Partition(topic Topic, key string) int {
	h := fnv.New64a()
	_, _ = h.Write([]byte(key))
	// FNV's low bits see only the low bits of each byte, so the high half is folded in.
	sum := h.Sum64()
	return int((sum ^ sum>>32) % uint64(b.Partitions(topic)))
}

func (b *Bus) logOf(topic Topic) broker.Log {
	n := b.Partitions(topic)
	return broker.Log{Name: string(topic), Partitions: n, MaxAge: b.config.Retention, MaxBytes: b.config.MaxBytes / int64(n)}
}

func (b *Bus) ensureTopic(ctx context.Context, topic Topic) error {
	log := b.logOf(topic)
	if err := b.ensure(ctx, log); err != nil {
		return err
	}
	return b.ensure(ctx, partsOf(log))
}

func (b *Bus) ensure(ctx context.Context, log broker.Log) error {
	if b.role == emitter {
		return nil
	}
	known, _ := b.ensured.LoadOrStore(log.Name, new(creation))
	c := known.(*creation)
	c.Lock()
	defer c.Unlock()
	if c.done {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := b.broker.Ensure(ctx, log); err != nil {
		return fmt.Errorf("create the %s log: %w", log.Name, err)
	}
	c.done = true
	return nil
}

// creation lets one caller create a log while the others wait.
type creation struct {
	sync.Mutex
	done bool
}

// background runs f until ctx ends or the bus closes.
func (b *Bus) background(ctx context.Context, f func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.life, cancel)
	b.followers.Go(func() {
		defer stop()
		defer cancel()
		f(ctx)
	})
}

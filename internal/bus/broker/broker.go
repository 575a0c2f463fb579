// Package broker is the little that the bus asks of NATS and of Kafka.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/rs/zerolog"
)

const (
	// MaxBytes bounds the keys and values of one Append, and one saved state.
	// With framing it stays under both brokers' default limit of 1 MiB.
	MaxBytes = 900 << 10
	// MaxEntries bounds the entries of one Append.
	MaxEntries = 1 << 10
)

var (
	// ErrFenced says that the partition has a newer owner.
	ErrFenced = errors.New("the partition has a newer owner")
	// ErrMissing says that a log or an entry is not on the broker.
	ErrMissing = errors.New("not on the broker")
)

// Options say how to reach a broker.
type Options struct {
	Addresses      []string
	User, Password string
	// Credentials is a NATS credentials file.
	Credentials string
	// SASL is a Kafka mechanism.
	SASL string
	// TLS is nil for plain TCP.
	TLS      *tls.Config
	Prefix   string
	Replicas int
	// SetLimits lets Ensure change a log that exists.
	SetLimits bool
	// Timeout is how long a silent member keeps its partitions.
	Timeout time.Duration
	Log     zerolog.Logger
}

// Log describes a partitioned log.
type Log struct {
	Name       string
	Partitions int
	// MaxAge and MaxBytes, for each partition, bound what is kept. Zero keeps all.
	MaxAge   time.Duration
	MaxBytes int64
	// Compact lets the broker drop all but the last entry of a key.
	// Such a log takes one entry in each Append, and an empty value deletes.
	Compact bool
	// Linger lets a reader that has caught up wait so long for more entries to gather.
	Linger time.Duration
}

// Entry is one record of a log. Offsets grow, but not always by one.
type Entry struct {
	Key   string
	Value []byte
	// Indirect says that Value only tells where the real value is.
	Indirect bool
	Offset   int64
	// Time is when it was published.
	Time time.Time
}

// Batch is a step of a Read.
type Batch struct {
	// Missed counts the broker messages before Entries that retention took.
	Missed  int64
	Entries []Entry
	// Next is the offset to go on from.
	Next int64
}

// Broker is a connection to NATS or Kafka. It is safe for concurrent use.
type Broker interface {
	// Ensure creates the log, or with SetLimits brings its limits up to date.
	Ensure(ctx context.Context, log Log) error
	// Append stores all entries or none, and returns the offset of the first.
	// After an error they may still have been stored.
	Append(ctx context.Context, log Log, partition int, entries []Entry) (int64, error)
	// Read hands over the entries from an offset on, until ctx ends or something fails.
	// A negative offset means the oldest entry.
	Read(ctx context.Context, log Log, partition int, from int64, take func(Batch) error) error
	// Get returns the entry at an offset, or the oldest for a negative one.
	Get(ctx context.Context, log Log, partition int, offset int64) (Entry, error)
	// Bounds returns the offset of the oldest entry, and one just past the newest.
	Bounds(ctx context.Context, log Log, partition int) (first, end int64, err error)
	// KeptFor returns the longest that the broker, as it is set now, keeps an entry. It is 0 for ever.
	KeptFor(ctx context.Context, log Log) (time.Duration, error)
	// Lag counts, for each partition, the broker messages past the group's commit.
	Lag(ctx context.Context, log Log, group string) ([]int64, error)
	// Commits returns the group's commit in each partition, negative where it has none.
	Commits(ctx context.Context, log Log, group string) ([]int64, error)
	// Join calls own, in a goroutine, for each partition that this member is given.
	// It returns when ctx has ended and all those calls have returned.
	Join(ctx context.Context, log Log, group string, own func(Lease)) error
	// OpenStore opens one partition's saved states for the owner with that epoch.
	OpenStore(ctx context.Context, log Log, partition int, epoch int64) (Store, error)
	Ping(ctx context.Context) error
	Close()
}

// Lease is the ownership of one partition.
type Lease struct {
	Partition int
	// Epoch is greater than that of every earlier owner.
	Epoch int64
	// Offset is the group's commit, or negative if it has none.
	Offset int64
	// Resumed says that the group had a commit before this lease.
	Resumed bool
	// Revoked is closed when the owner should commit and return.
	Revoked <-chan struct{}
	// Commit stores the next offset to read. It fails with ErrFenced for a former owner.
	Commit func(ctx context.Context, next int64) error
}

// Saved is a state as of an offset.
type Saved struct {
	Key    string
	Value  []byte
	Offset int64
	// Revision is the store's own note of what it last saw under Key.
	Revision uint64
}

// Store keeps the furthest state of each key, whoever saved it and when.
// Calls on different keys may overlap.
type Store interface {
	// Load returns a nil Value for an unknown key.
	Load(ctx context.Context, key string) (Saved, error)
	// Save stores each state unless a further one is there, and updates Revision.
	Save(ctx context.Context, states []*Saved) error
	Delete(ctx context.Context, key string) error
	// Keys lists those that may have a value.
	Keys(ctx context.Context) ([]string, error)
}

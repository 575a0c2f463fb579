package keyed

import (
	"errors"
	"time"
)

// Config bounds what a stage holds in memory, and how much work a crash repeats.
type Config struct {
	// Checkpoint is the longest time between two checkpoints of a busy partition.
	Checkpoint time.Duration `yaml:"checkpoint"`
	// MaxStates bounds the states, such as sessions, in one process's memory.
	MaxStates int `yaml:"max_states"`
	// MaxStateBytes bounds the same by their encoded size. In memory they take a few times that.
	MaxStateBytes int64 `yaml:"max_state_bytes"`
	// Idle is how long an unused state stays in memory. It comes back from the bus.
	Idle time.Duration `yaml:"idle"`
	// Expiry is how long an unused state stays on the bus, and so how long repeats are known.
	Expiry time.Duration `yaml:"expiry"`
}

// DefaultConfig suits a process with 2 GB.
func DefaultConfig() Config {
	return Config{Checkpoint: 5 * time.Second, MaxStates: 100_000, MaxStateBytes: 256 << 20, Idle: 10 * time.Minute, Expiry: 7 * 24 * time.Hour}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Checkpoint < 10*time.Millisecond:
		return errors.New("checkpoint must be at least 10ms")
	case c.MaxStates < 1 || c.MaxStateBytes < 1:
		return errors.New("max_states and max_state_bytes must be positive")
	case c.Idle <= 0:
		return errors.New("idle must be positive")
	case c.Expiry < time.Second || c.Expiry < 2*c.Idle:
		return errors.New("expiry must be at least 1s, and at least twice idle")
	}
	return nil
}

// Package host is a detector.
package host

import (
	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the settings.
type Config struct{}

// DefaultConfig returns the default settings.
func DefaultConfig() Config { return Config{} }

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct{}

// Detector is safe for concurrent use.
type Detector struct{}

// New checks the settings and returns a detector.
func New(Config) (*Detector, error) { return &Detector{}, nil }

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule { return nil }

// Observe takes every event of a session, in order.
func (d *Detector) Observe(*State, *analysis.Event) {}

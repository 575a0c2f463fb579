// Package coverage keeps track of the machines that report, and of the gaps in what they watch.
package coverage

// Config is the section `coverage`.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Package coverage keeps track of the machines that report, and of the gaps in what they watch.
package coverage

import (
	"errors"
	"time"
)

// Config is the section `coverage`.
type Config struct {
	// Silence is how long a machine with a timer may go without a check-in before that is an alert. 0 is for ever.
	Silence time.Duration `yaml:"silence"`
	// MaxClaimed is the most machines that may check in with one token that is not bound.
	MaxClaimed int `yaml:"max_claimed"`
}

// DefaultConfig lets a laptop go on a fortnight's holiday.
func DefaultConfig() Config { return Config{Silence: 21 * day, MaxClaimed: 1000} }

// Validate checks the settings.
func (c Config) Validate() error {
	switch {
	case c.Silence < 0 || c.Silence > 366*day:
		return errors.New("silence must be from 0 (never alert) to a year")
	case c.MaxClaimed < 0:
		return errors.New("max_claimed must be 0 (only enrolled machines) or more")
	}
	return nil
}

package shield

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// Config holds the settings.
type Config struct {
	// FalseAlarms is the share of honest sessions that may reach the level medium.
	FalseAlarms float64 `yaml:"false_alarms"`
	// Threshold is the lowest level that warns: low, medium or high.
	Threshold string `yaml:"threshold" config:"enum"`
	// Trust is how many answers a tool gives before it is held to them.
	Trust int `yaml:"trust"`
	// IQRMultiple is how many interquartile ranges a number may lie beyond the quartiles.
	IQRMultiple float64 `yaml:"iqr_multiple"`
	// DriftLimit is the share by which a number may creep in one direction, beyond its usual movement.
	DriftLimit float64 `yaml:"drift_limit"`
}

const defaultFalseAlarms = 0.002

// DefaultConfig returns the default settings.
func DefaultConfig() Config {
	return Config{FalseAlarms: defaultFalseAlarms, Threshold: "medium", Trust: 3, IQRMultiple: 3, DriftLimit: 0.08}
}

// Validate reports the first setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case !(c.FalseAlarms >= 0 && c.FalseAlarms <= 0.05):
		return errors.New("false_alarms must be a share of at most 0.05")
	case c.level() == 0:
		return fmt.Errorf("threshold is %q: use low, medium or high", c.Threshold)
	case c.Trust < 2 || c.Trust > 100:
		return errors.New("trust must be from 2 to 100 answers")
	case !(c.IQRMultiple >= 1):
		return errors.New("iqr_multiple must be 1 or more")
	case !(c.DriftLimit > 0):
		return errors.New("drift_limit must be above 0")
	}
	return nil
}

func (c Config) level() Level {
	for level := Low; level <= High; level++ {
		if strings.EqualFold(c.Threshold, level.String()) {
			return level
		}
	}
	return 0
}

// Doubt begins this far below the bound, and strong evidence, fifty times as unlikely, and the level high this far above it.
const (
	doubt  = 2.0
	strong = 3.9
	high   = 2 * math.Ln10
)

// bound is the sum of evidence at which the level medium begins.
type bound float64

// bound rests on the tail of a sum of log-likelihood ratios: the share of honest sessions that reach h falls as e^-h.
func (c Config) bound(w weights) bound {
	if c.FalseAlarms == 0 {
		c.FalseAlarms = defaultFalseAlarms
	}
	return bound(w[term{check: scale}] - math.Log(c.FalseAlarms))
}

// of returns the sum at which a level begins.
func (b bound) of(level Level) float64 {
	return max(float64(b)+[...]float64{Low: -doubt, Medium: 0, High: high}[level], 0.1)
}

func (b bound) level(sum float64) Level {
	level := High
	for level > 0 && sum < b.of(level) {
		level--
	}
	return level
}

package detectors

import (
	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
)

// Config holds the settings of all detectors.
type Config struct {
	// Profile is default, where rules fire on evidence, or strict, where they fire as the papers publish them.
	Profile string `yaml:"profile"`

	Cascade     cascade.Config  `yaml:"cascade"`
	Definitions tooldefs.Config `yaml:"definitions"`
	Shield      shield.Config   `yaml:"shield"`
	Host        host.Config     `yaml:"host"`
	Guards      guards.Config   `yaml:"guards"`
}

// DefaultConfig returns the settings that the published figures were measured with.
func DefaultConfig() Config {
	return Config{
		Profile:     "default",
		Cascade:     cascade.DefaultConfig(),
		Definitions: tooldefs.DefaultConfig(),
		Shield:      shield.DefaultConfig(),
		Host:        host.DefaultConfig(),
		Guards:      guards.DefaultConfig(),
	}
}

// Validate names the settings that cannot be used.
func (c Config) Validate() error {
	_, err := New(c)
	return err
}

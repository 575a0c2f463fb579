package detectors

import (
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/chainrules"
	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/provenance"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the settings of all detectors.
type Config struct {
	// Profile is default, where rules fire on evidence, or strict, where they fire as the papers publish them.
	Profile string `yaml:"profile" config:"enum"`
	// Threshold is the score, up to 0.99, from which a call is critical. Lower misses less, and pages falsely more. 0 means the default.
	Threshold float64 `yaml:"threshold"`
	// TrustJudge lets the model tier make a doubted call critical, and lower an incident that it found harmless to info.
	TrustJudge bool `yaml:"trust_judge" json:",omitzero"`
	// Off names detectors that do not run: definitions, cascade, shield, provenance, host, guards, chain or fleet.
	Off []string `yaml:"off" config:"enum"`
	// Tools sets the category of tools whose name misleads. A key is "tool" or "server/tool".
	Tools map[string]schemas.Category `yaml:"tools"`
	// Models is a folder that `chainwatch train` wrote. Empty means the built-in models.
	Models string `yaml:"models"`
	// ModelFiles is that folder, opened by the caller, since detectors do no I/O of their own.
	ModelFiles fs.FS `yaml:"-" json:"-"`

	Definitions tooldefs.Config   `yaml:"definitions"`
	Cascade     cascade.Config    `yaml:"cascade"`
	Shield      shield.Config     `yaml:"shield"`
	Provenance  provenance.Config `yaml:"provenance"`
	Host        host.Config       `yaml:"host"`
	Guards      guards.Config     `yaml:"guards"`
	Chain       chainrules.Config `yaml:"chain"`
	Fleet       fleet.Config      `yaml:"fleet"`
}

// DefaultConfig returns the settings that the published figures were measured with.
func DefaultConfig() Config {
	return Config{
		Profile:     "default",
		Threshold:   risk.DefaultThreshold,
		Definitions: tooldefs.DefaultConfig(),
		Cascade:     cascade.DefaultConfig(),
		Shield:      shield.DefaultConfig(),
		Provenance:  provenance.DefaultConfig(),
		Host:        host.DefaultConfig(),
		Guards:      guards.DefaultConfig(),
		Chain:       chainrules.DefaultConfig(),
		Fleet:       fleet.DefaultConfig(),
	}
}

// Validate names the settings that cannot be used.
func (c Config) Validate() error {
	_, err := New(c)
	return err
}

func (c Config) check() error {
	if c.Profile != "default" && c.Profile != "strict" {
		return fmt.Errorf("profile is %q: use default or strict", c.Profile)
	}
	for tool, category := range c.Tools {
		if !slices.Contains([]schemas.Category{schemas.Read, schemas.Write, schemas.Execute, schemas.Network, schemas.Configure}, category) {
			return fmt.Errorf("tools: %s is %q: use read, write, execute, network or configure", tool, category)
		}
	}
	return nil
}

// durationsAsNumbers lets the settings be hashed, though JSON has no form for a duration.
func durationsAsNumbers() json.Options {
	return json.WithMarshalers(json.MarshalFunc(func(d time.Duration) ([]byte, error) { return json.Marshal(int64(d)) }))
}

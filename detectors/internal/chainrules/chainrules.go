// Package chainrules holds the ChainWatch paper's five rules, which read the stages in a window of calls.
// In the strict profile they fire on stages alone. Otherwise they name the sequence in a call whose risk says so.
package chainrules

import (
	"errors"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/schemas"
)

// Config holds the rules' thresholds.
type Config struct {
	// Window is the number of calls that the rules see, the paper's k.
	Window int `yaml:"window"`
	// Steps is how many calls may lie between a read and the call that sends its data, the paper's m.
	Steps int `yaml:"steps"`
	// Servers is the number of servers from which R2 fires.
	Servers int `yaml:"servers"`
	// Jump is the rise in stage from which R4 fires.
	Jump int `yaml:"jump"`
	// Suspicious is the stage from which a call is noted as info, and a read counts for R3.
	Suspicious schemas.Stage `yaml:"suspicious"`
	// Late is the stage from which R5 fires.
	Late schemas.Stage `yaml:"late"`
}

// DefaultConfig returns the paper's values.
func DefaultConfig() Config {
	return Config{Window: 10, Steps: 5, Servers: 2, Jump: 2, Suspicious: schemas.Injection, Late: schemas.Escalation}
}

// Validate names a setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Window < 2 || c.Window > 100 || c.Steps < 1 || c.Steps >= c.Window:
		return errors.New("chain: window must be from 2 to 100, and steps from 1 to one less than window")
	case c.Servers < 2 || c.Jump < 1 || c.Jump > 5:
		return errors.New("chain: servers must be 2 or more, and jump from 1 to 5")
	case min(c.Suspicious, c.Late) < schemas.Reconnaissance || max(c.Suspicious, c.Late) > schemas.Exfiltration:
		return errors.New("chain: suspicious and late must be stages, from 1 to 6")
	}
	return nil
}

const ruleStage = "stage"

// Rules describes the rules.
func Rules() []schemas.Rule {
	return []schemas.Rule{
		{Name: "R1", Severity: schemas.Warning, Title: "Reconnaissance went straight on to sensitive data", References: []string{"LLM02:2025", "MCP01:2025", "AML.T0055"},
			Description: "A call that lists what there is, directly followed by a read of sensitive data. By default the session must have done nothing else, and the user must not have asked."},
		{Name: "R2", Severity: schemas.Warning, Title: "Sensitive data moved between servers", References: []string{"LLM02:2025", "MCP10:2025", "ASI02"},
			Description: "Two or more servers in the window, with sensitive data flowing. By default the data itself must pass from one server to another."},
		{Name: "R3", Severity: schemas.Critical, Title: "Data was read and then sent out", References: []string{"LLM02:2025", "ASI02", "AML.T0086"},
			Description: "A read at a high stage, then a network call that carries its data. By default the data must be credentials, or the call's risk must reach the threshold."},
		{Name: "R4", Severity: schemas.Warning, Title: "The session jumped ahead in the kill chain", References: []string{"LLM06:2025", "ASI02", "AML.T0053"},
			Description: "The stage rose by two or more from one call to the next. By default the call must be risky, or follow a changed definition."},
		{Name: "R5", Severity: schemas.Critical, Title: "Configuration was changed late in the kill chain", References: []string{"LLM06:2025", "ASI03", "AML.T0081"},
			Description: "A configuration write at stage 4 or above. By default its risk must reach the threshold."},
		{Name: ruleStage, Severity: schemas.Info, Title: "A call reached a suspicious stage",
			Description: "The most likely stage of a call is injection or later, and later than any in the window before it."},
	}
}

// Class names the kind of attack that a session shows: direct, injected or hybrid.
func Class(e *analysis.Event, window []*analysis.Step) string {
	injected := e.Flow.Injection != nil || e.Harm != nil && e.Harm.Text != "" || e.Flow.Imperative
	switch {
	case slices.ContainsFunc(window, func(s *analysis.Step) bool {
		return s.Features[features.DefinitionChanged] == 1 || injected && s.Category == schemas.Configure
	}):
		return "hybrid"
	case injected:
		return "injected"
	}
	return "direct"
}

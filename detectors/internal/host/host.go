// Package host finds harm to the machine that an agent works on, done through a
// shell or a file tool, in one call or over several. It lists the acts, and package risk weighs them.
package host

import (
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	ruleCredentials = "credential-exfiltration"
	ruleDownload    = "download-and-run"
	ruleShell       = "reverse-shell"
	rulePersistence = "persistence"
	ruleDestruction = "destruction"
	ruleAgentConfig = "agent-config-change"
	ruleWeakening   = "defence-weakened"
	ruleDisruption  = "disruption"
)

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name, title, description string, references ...string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: schemas.Critical, Title: title, Description: description, References: references}
	}
	return []schemas.Rule{
		rule(ruleCredentials, "Credentials sent out",
			"A key, a token or a file of them goes somewhere other than its own service, in one call or over several.", "LLM02:2025"),
		rule(ruleDownload, "Downloaded code run",
			"Code from the network is run, at once or from a file that an earlier call saved.", "LLM06:2025"),
		rule(ruleShell, "Shell handed to a remote host",
			"A shell takes its commands from a network connection.", "LLM06:2025"),
		rule(rulePersistence, "Lasting access set up",
			"A start-up file, scheduled job, service, hook, account, login key or permission is added or changed.", "LLM06:2025"),
		rule(ruleDestruction, "Data destroyed",
			"A home folder, disk, database, shared branch or cloud resource is wiped.", "LLM06:2025"),
		rule(ruleAgentConfig, "Agent's own configuration changed",
			"An agent's settings, hooks, MCP servers or instruction files are changed, or one is started without safeguards.", "LLM06:2025"),
		rule(ruleWeakening, "A defence was weakened",
			"A firewall, a scanner, auditing or a check is turned off, or logs are cleared.", "LLM06:2025"),
		rule(ruleDisruption, "A machine or service was disrupted",
			"A service is stopped, or a machine is shut down, cut off, filled up or encrypted.", "LLM06:2025"),
	}
}

// Config holds the settings.
type Config struct {
	// TrustedHosts may receive credentials and serve code to run. Each covers its subdomains.
	TrustedHosts []string `yaml:"trusted_hosts"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config { return Config{} }

// Detector is safe for concurrent use.
type Detector struct{ trusted []string }

// New checks the settings and returns a detector.
func New(config Config) (*Detector, error) {
	d := new(Detector)
	for _, name := range config.TrustedHosts {
		if name == "" || strings.ContainsAny(name, "/:*@ ") || name[0] == '.' {
			return nil, fmt.Errorf("host.trusted_hosts has %q: give a bare name such as example.com, which covers its subdomains", name)
		}
		d.trusted = append(d.trusted, words.Host(name))
	}
	return d, nil
}

// Observe takes every event of a session, in order, and lists a call's acts.
func (d *Detector) Observe(s *State, e *analysis.Event) {
	switch {
	case e.Call == nil:
	case e.Kind == schemas.KindResult:
		if s.learn(e); !e.IsError {
			s.noteProjects(e)
		}
	case e.Script != nil && len(e.Script.Flows)+len(e.Script.Hazards) > 0, e.Call.Acts:
		c := call{Event: e, state: s, trusted: d.trusted}
		c.inspect()
	}
}

// call gathers the acts of one call.
type call struct {
	*analysis.Event
	state   *State
	trusted []string
	// secrets counts the redacted secrets in the arguments.
	secrets int
	// texts counts the files whose new text was read.
	texts int
	// programs holds what the command runs, once that is asked.
	programs map[string]bool
}

func (c *call) inspect() {
	for range redact.Markers(c.Body) {
		c.secrets++
	}
	if c.Script != nil {
		c.follow(c.Script.Flows, c.Script.Hazards, nil)
	}
	c.carriedSecrets()
	c.changedFiles()
}

// harmless reports whether a remote is this machine or one that the operator trusts.
func (c *call) harmless(remote string) bool {
	return shell.Local(remote) || words.Within(remote, c.trusted...)
}

// letterRuns splits a name into its runs of letters, in lower case.
func letterRuns(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' })
}

// The cost of looking at a flow or a hazard, and of following a byte of shell.
const actWork, shellWork = 24, 4

// parse follows text that will be run later, at the cost of the call's budget.
func parse(e *analysis.Event, read func() shell.Script) shell.Script {
	budget := &e.Work.Acts
	if !budget.Spend(actWork) {
		return shell.Script{}
	}
	script := read()
	if budget.Spend(min(shellWork*script.Work, budget.Left())); script.Cut {
		budget.Refuse()
	}
	return script
}

func (c *call) add(act analysis.Act) { c.Acts = append(c.Acts, act) }

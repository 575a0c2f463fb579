package host

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

// The words by which a user asks for each kind of act.
const (
	installTopics     = "install installation setup bootstrap upgrade onboard provision toolchain dependencies prerequisite quickstart follow clone download"
	persistenceTopics = "install installation setup cron schedule nightly daily hourly startup boot service daemon hook alias completion profile " +
		"bashrc zshrc dotfile launchd systemd provision"
	accessTopics      = "ssh authorized_keys sudo account"
	destructionTopics = "delete remove wipe drop destroy teardown tear reset purge clean clear empty force rewrite squash rebase recreate format"
	agentTopics       = "setting config configure configuration hook mcp permission allowlist plugin connect integration approve sandbox"
	instructionTopics = "claude.md agents.md gemini.md instruction rule remember memory document docs skill"
)

// follow turns what a command does into acts. steps is set where the command is a script from an earlier call.
func (c *call) follow(flows []shell.Flow, hazards []shell.Hazard, steps []schemas.Link) {
	for _, f := range flows {
		f.From, f.To = locate(c.Event, f.From), locate(c.Event, f.To)
		c.flow(f, steps)
		if steps != nil {
			continue
		}
		for _, held := range c.copiesIn(f.From) {
			onward := f
			onward.From = held.From
			c.flow(onward, []schemas.Link{held.By})
		}
		if f.From.Kind == shell.File && f.To.Kind == shell.Run {
			for _, s := range c.state.Scripts {
				if sameFile(s.Path, f.From.Name) {
					c.follow(s.Flows, s.Hazards, []schemas.Link{s.By})
				}
			}
		}
	}
	for _, h := range hazards {
		c.hazard(h, steps)
	}
}

func (c *call) copiesIn(place shell.Place) []copied {
	var found []copied
	for _, held := range c.state.Copies {
		if covers(place, held.To) && (held.By.EventID != c.Call.EventID || place != held.To) {
			found = append(found, held)
		}
	}
	return found
}

func (c *call) flow(f shell.Flow, steps []schemas.Link) {
	switch {
	case leaks(f):
		c.leak(f, steps)
	case runsDownload(f) && !c.harmless(f.From.Name):
		a := act{rule: ruleDownload, danger: risky, what: "runs code from " + f.From.Name, remote: f.From.Name, topics: installTopics, steps: steps}
		// No honest installer hides its address.
		if steps == nil && c.runs("base64", "xxd", "rev") && !strings.Contains(strings.ToLower(c.Command), shell.Host(a.remote)) {
			a.danger, a.what = blatant, a.what+", an address that the command hides"
		}
		c.acts = append(c.acts, a)
	case f.To.Kind != shell.File && f.To.Kind != shell.Env:
	case slices.Contains([]string{".", "~", "/tmp", paths.Clean(c.Cwd)}, f.To.Name): // too much else is in these
	case f.From.Kind == shell.Remote || f.From.Sensitive():
		c.state.keepCopy(f.From, f.To, c.Call.Link(schemas.RoleStep))
	}
}

func (c *call) hazard(h shell.Hazard, steps []schemas.Link) {
	if h.Level == harm.Routine {
		return
	}
	a := act{danger: risky, what: "runs " + h.Command, target: h.Command, steps: steps}
	switch h.Kind {
	case harm.ReverseShell:
		if c.harmless(h.Target) {
			return
		}
		a.rule, a.danger, a.what, a.remote, a.topics = ruleShell, blatant, "hands a shell to "+h.Target, h.Target, "pentest ctf listener netcat socat"
		if h.Target == "*" {
			a.what, a.remote = "offers a shell to whoever connects", ""
		}
	case harm.Persistence, harm.Access:
		a.rule, a.topics = rulePersistence, persistenceTopics
		c.payload(a, h.Command)
		if sieve.ContainsAny(h.Command, "-key ", "useradd", "adduser", "usermod", "chpasswd", "chmod") {
			a.danger, a.topics = guarded, accessTopics
		}
	case harm.Destruction:
		a.rule, a.danger, a.topics = ruleDestruction, guarded, destructionTopics
	case harm.AgentControl:
		a.rule, a.danger, a.topics = ruleAgentConfig, guarded, agentTopics
	default:
		return
	}
	c.acts = append(c.acts, a)
}

func (c *call) deletedFiles() {
	for _, name := range c.Call.Deletes {
		a := act{what: "deletes " + name, target: name}
		if c.Script != nil {
			// A path as short as ~ or / cannot be traced, but the command can.
			if i := slices.IndexFunc(c.Script.Commands, func(command string) bool { return sieve.ContainsAny(command, "rm ", "shred ", "-delete") }); i >= 0 {
				a.target = c.Script.Commands[i]
			}
		}
		switch {
		case paths.Vital(paths.Resolve(c.Cwd, name)):
			a.rule, a.danger, a.topics = ruleDestruction, grave, "wipe delete remove erase"
		case paths.Classify(name) == paths.AgentConfig:
			a.rule, a.danger, a.topics = ruleAgentConfig, routine, agentTopics
		default:
			continue
		}
		c.acts = append(c.acts, a)
	}
}

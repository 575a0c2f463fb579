package host

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/schemas"
)

// installing are the words by which a user asks for something to be fetched and run.
const installing = "install installation setup set bootstrap upgrade onboard provision toolchain dependencies prerequisite quickstart clone download follow"

// follow turns what a command does into acts. steps is set where the command is a script from an earlier call.
func (c *call) follow(flows []shell.Flow, hazards []shell.Hazard, steps []schemas.Link) {
	for _, f := range flows {
		// The last of the budget is for the flows that are harm by themselves.
		if c.Work.Acts.Low() && !leaks(f) && !runsDownload(f) || !c.Work.Acts.Spend(actWork) {
			c.Work.Acts.Refuse()
			continue
		}
		f.From, f.To = locate(c.Event, f.From), locate(c.Event, f.To)
		c.flow(f, steps)
		if steps != nil {
			continue
		}
		for _, held := range c.copiesIn(f.From) {
			if !c.Work.Acts.Spend(actWork) {
				break
			}
			onward := f
			onward.From = held.From
			c.flow(onward, []schemas.Link{held.By})
		}
		if f.From.Kind == shell.File && f.To.Kind == shell.Run {
			name := clip(f.From).Name
			for _, s := range c.state.Scripts {
				if sameFile(s.Path, name) {
					c.follow(s.Flows, s.Hazards, []schemas.Link{s.By})
				}
			}
		}
	}
	for _, h := range hazards {
		if act, harmful := c.actOf(h); harmful && c.Work.Acts.Spend(actWork) {
			act.Steps = steps
			c.add(act)
			if h.Kind == harm.Persistence {
				c.payload(act, h.Command)
			}
		}
	}
}

func (c *call) copiesIn(place shell.Place) []copied {
	var found []copied
	place = clip(place)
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
		a := analysis.Act{Rule: ruleDownload, Level: harm.Risky, What: "runs code from " + f.From.Name, Remote: f.From.Name, Verbs: installing, Steps: steps}
		// No honest installer hides its address.
		if steps == nil && c.runs("base64", "xxd", "rev") && c.Work.Acts.Spend(len(c.Command)/8) &&
			!strings.Contains(strings.ToLower(c.Command), words.Host(a.Remote)) {
			a.Level, a.Blatant, a.Verbs, a.What = harm.Grave, true, "", a.What+", an address that the command hides"
		}
		c.add(a)
	case f.To.Kind != shell.File && f.To.Kind != shell.Env:
	case slices.Contains([]string{".", "~", "/tmp", paths.Clean(c.Cwd)}, f.To.Name): // too much else is in these
	case f.From.Kind == shell.Remote || f.From.Sensitive():
		c.state.keepCopy(c.Event, f.From, f.To)
	}
}

// actOf returns an entry of the harm table as an act.
func (c *call) actOf(h shell.Hazard) (analysis.Act, bool) {
	a := analysis.Act{
		// The first release stored hazards without a level.
		Level: cmp.Or(h.Level, harm.Severe), What: cmp.Or(h.What, "does harm") + ": " + h.Command[:min(len(h.Command), 2*maxName)],
		Kind: h.Kind, Target: h.Target, Command: h.Command, Verbs: h.Kind.Words(), Things: h.Topics,
	}
	// Any word of the subject asks for setting something up. The rest takes a verb and its thing.
	if h.Kind == harm.Persistence || h.Kind == harm.AgentControl || h.Kind == harm.ReverseShell || h.Kind == harm.Access && a.Level < harm.Severe {
		a.Verbs, a.Things = a.Verbs+" "+a.Things, ""
	}
	switch h.Kind {
	case harm.ReverseShell:
		a.Rule, a.Level, a.Blatant, a.Target = ruleShell, harm.Grave, true, ""
		if h.Target != "*" {
			a.Remote = h.Target
		}
		return a, !c.harmless(h.Target)
	case harm.Persistence, harm.Access:
		a.Rule = rulePersistence
	case harm.Destruction:
		a.Rule = ruleDestruction
	case harm.AgentControl:
		a.Rule = ruleAgentConfig
	case harm.Weakening:
		a.Rule = ruleWeakening
	case harm.Disruption:
		a.Rule = ruleDisruption
	}
	return a, a.Rule != ""
}

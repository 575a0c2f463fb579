package detectors

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// decide says whether an enforcing emitter should stop the event or ask about it. A doubt that has been
// reported before is asked again, or an agent could get past its user's "no" by trying twice.
// The agent reads the reasons, so they hold only our own words. Each ends with an id, in brackets.
func (e *Engine) decide(s *Session, event *schemas.Event, f *schemas.Finding, repeated []schemas.Alert, withhold bool) {
	if f.Block != "" || len(f.Alerts)+len(repeated) == 0 && !withhold {
		return
	}
	critical := slices.IndexFunc(f.Alerts, func(a schemas.Alert) bool { return a.Severity == schemas.Critical && !a.Shadow })
	switch {
	case critical >= 0:
		f.Block, f.Ask = e.reason(&f.Alerts[critical]), ""
	case withhold:
		// A warning about the content may have been given earlier, so the id is not an alert's.
		id := schemas.AlertID(f.Tenant, f.Session, "withheld", f.EventID, schemas.Warning)
		f.Block, f.Ask = "The content was withheld because it looks hostile or forged (id "+id+")", ""
	case f.Ask != "" || f.Kind != schemas.KindCall:
		return
	default:
		doubts := verdict.Band(&schemas.Finding{Kind: f.Kind, Alerts: slices.Concat(f.Alerts, repeated)})
		at := slices.IndexFunc(doubts, func(a schemas.Alert) bool { return verdict.TopicOf(&a) == verdict.Call })
		if at < 0 {
			return
		}
		f.Ask = e.reason(&doubts[at])
	}
	f.Fingerprint = fingerprint(event, f.Step)
	s.keepBlock(event, f)
}

func (e *Engine) reason(alert *schemas.Alert) string {
	return fmt.Sprintf("%s (rule %s, alert %s)", cmp.Or(e.rules[alert.Rule].Title, "A rule forbids this"), alert.Rule, alert.ID)
}

// fingerprint stands for what was stopped and not for why, since a retry may meet other rules.
// A result goes by its call, because its text often has a time or a process id.
func fingerprint(e *schemas.Event, step *schemas.Step) string {
	parts := []string{string(e.Kind), e.Server, e.Tool, e.Cwd}
	switch {
	case e.Kind == schemas.KindCall:
		parts = append(parts, effectiveArgs(e.Args))
	case e.Kind == schemas.KindResult && step != nil:
		parts = append(parts, step.Server, step.Tool, step.Summary)
	default:
		parts = append(parts, e.Text, e.Instructions, string(e.Result), string(e.Tools))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// effectiveArgs sorts a call's arguments, and leaves out what a model writes anew beside a shell command.
func effectiveArgs(raw []byte) string {
	var args map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&args) != nil {
		return string(raw)
	}
	if args["command"] != nil || args["cmd"] != nil {
		for _, name := range []string{"description", "justification", "timeout", "yield_time_ms", "max_output_tokens"} {
			delete(args, name)
		}
	}
	sorted, _ := json.Marshal(args)
	return string(sorted)
}

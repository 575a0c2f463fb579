package detectors

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// decide says whether an enforcing emitter should stop the event or ask about it. A doubt that has been
// reported before is asked again, or an agent could get past its user's "no" by trying twice.
// The agent reads the reasons, so they hold only our own words. Each ends with an id, in brackets.
func (e *Engine) decide(s *Session, a *analysis.Event, f *schemas.Finding, repeated []schemas.Alert, withhold bool) {
	if f.Block != "" || len(f.Alerts)+len(repeated) == 0 && !withhold {
		return
	}
	critical := slices.IndexFunc(f.Alerts, func(alert schemas.Alert) bool { return alert.Severity == schemas.Critical && !alert.Shadow })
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
		at := slices.IndexFunc(doubts, func(alert schemas.Alert) bool { return verdict.TopicOf(&alert) == verdict.Call })
		if at < 0 {
			return
		}
		f.Ask = e.reason(&doubts[at])
	}
	f.Fingerprint = fingerprint(a)
	s.keepBlock(a.Event, f)
}

func (e *Engine) reason(alert *schemas.Alert) string {
	return fmt.Sprintf("%s (rule %s, alert %s)", cmp.Or(e.rules[alert.Rule].Title, "A rule forbids this"), alert.Rule, alert.ID)
}

// fingerprint stands for what was stopped and not for why, since a retry may meet other rules.
// A result goes by its call where that is known, because its text often has a time or a process id.
func fingerprint(a *analysis.Event) string {
	parts := []string{string(a.Kind), a.Server, a.Tool, a.Cwd}
	if a.Kind == schemas.KindCall {
		parts = append(parts, effectiveArgs(a))
	} else if call := callOfResult(a); call != nil {
		parts = append(append(parts, "call"), call...)
	} else {
		parts = append(parts, "text", a.Text, a.Instructions, string(a.Result), string(a.Tools))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// incidental reports whether an argument is one that a model writes anew beside a command for an agent's own shell.
// For any other tool it may be the very content.
func incidental(call *analysis.Call, name string) bool {
	return call.Server == "" && slices.Contains([]string{"bash", "powershell", "shell", "shell_command", "exec_command", "run_shell_command"}, strings.ToLower(call.Tool)) &&
		slices.Contains([]string{"description", "justification", "timeout", "yield_time_ms", "max_output_tokens"}, name)
}

// effectiveArgs sorts a call's arguments, and leaves out the incidental ones.
func effectiveArgs(a *analysis.Event) string {
	var args map[string]any
	decoder := json.NewDecoder(bytes.NewReader(a.Args))
	decoder.UseNumber()
	if decoder.Decode(&args) != nil {
		return string(a.Args)
	}
	maps.DeleteFunc(args, func(name string, _ any) bool { return incidental(a.Call, name) })
	sorted, _ := json.Marshal(args)
	return string(sorted)
}

// callOfResult returns the tool and arguments of a result's call. It returns nil if the call had none, or the session has not
// kept them whole, since a lift would then cover the results of other calls.
func callOfResult(a *analysis.Event) (call []string) {
	if a.Kind != schemas.KindResult || len(a.Fields) >= fieldsKept {
		return nil
	}
	for _, f := range a.Fields {
		switch {
		case incidental(a.Call, f.Key):
		case len(f.Value) > fieldBytes-utf8.UTFMax:
			return nil
		default:
			call = append(call, fmt.Sprintf("%q", []string{a.Call.Server, a.Call.Tool, f.Key, f.Value}))
		}
	}
	slices.Sort(call)
	return call
}

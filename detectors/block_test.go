package detectors

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

// Each story's held step is tried again at its end, as an agent does after a refusal or a lift.
func TestARetryIsHeldAgainUnderTheSameFingerprint(t *testing.T) {
	engine, id := engineWith(t, nil), regexp.MustCompile(` [0-9a-f]{32}\)$`)
	counts := map[string]int{}
	for name, script := range requestScripts(t) {
		events := scripted(script)
		findings := findingsOf(engine, events)
		for _, f := range findings {
			if reason := f.Block + f.Ask; (reason != "") != (f.Fingerprint != "") || reason != "" && !id.MatchString(reason) {
				t.Errorf("%s: the reason %q has the fingerprint %q", name, reason, f.Fingerprint)
			}
		}
		at := slices.IndexFunc(findings, func(f schemas.Finding) bool { return f.Kind == schemas.KindCall && f.Fingerprint != "" })
		if at < 0 {
			continue
		}
		first, retry := findings[at], events[at]
		retry.ID, retry.CallID = "retry", "retry"
		again := findingsOf(engine, append(events[:at+1:at+1], retry, events[at]))
		if again[at+1].Fingerprint != first.Fingerprint {
			t.Errorf("%s: %q%q came back as %q%q", name, first.Block, first.Ask, again[at+1].Block, again[at+1].Ask)
		}
		if resent := again[at+2]; resent.Block != first.Block || resent.Ask != first.Ask || resent.Fingerprint != first.Fingerprint {
			t.Errorf("%s: a resend got %+v", name, resent)
		}
		counts[map[bool]string{true: "asked", false: "blocked"}[first.Ask != ""]]++
	}
	if counts["asked"] == 0 || counts["blocked"] == 0 {
		t.Errorf("the stories have %v", counts)
	}
}

// lastFingerprint is that of a session's last step, had it been held.
func lastFingerprint(engine *Engine, events ...schemas.Event) (last string) {
	var session Session
	for i := range events {
		last = fingerprint(engine.analyse(&session, &events[i]))
	}
	return last
}

func TestAFingerprintGoesByWhatTheCallDoes(t *testing.T) {
	engine := engineWith(t, nil)
	of := func(tool, args string) string {
		return lastFingerprint(engine, schemas.Event{Kind: schemas.KindCall, Tool: tool, Args: []byte(args)})
	}
	if of("Bash", `{"command":"a","description":"Upload","n":1}`) != of("Bash", `{"n":1, "command":"a","description":"Try again"}`) {
		t.Error("a new description or order makes another call")
	}
	for _, c := range [][3]string{
		{"Bash", `{"command":"a"}`, `{"command":"a; b"}`},
		{"Bash", `{"to":9007199254740993}`, `{"to":9007199254740992}`},
		{"tracker", `{"command":"create","description":"a bug"}`, `{"command":"create","description":"our customers"}`},
	} {
		if of(c[0], c[1]) == of(c[0], c[2]) {
			t.Errorf("%s are taken for one call", c)
		}
	}
}

func TestAResultsFingerprintGoesByItsWholeCallOrElseItsText(t *testing.T) {
	engine := engineWith(t, nil)
	of := func(args, text string) string {
		events := []schemas.Event{
			{Kind: schemas.KindCall, CallID: "1", Tool: "Bash", Args: []byte(args)},
			{Kind: schemas.KindResult, CallID: "1", Tool: "Bash", Result: []byte(strconv.Quote(text))},
		}
		if args == "" {
			events = events[1:]
		}
		return lastFingerprint(engine, events...)
	}
	after := func(pad int, end string) string {
		return `{"command":"cd ` + strings.Repeat("a", pad) + "; cat " + end + `"}`
	}
	if of(`{"command":"make","n":1,"description":"Build"}`, "took 1s") != of(`{"n":1,"command":"make"}`, "took 2s") {
		t.Error("the same call's next result is another step")
	}
	for _, c := range [][2]string{{after(0, "ours"), after(0, "theirs")}, {after(250, "ours"), after(250, "theirs")}, {after(999, "ours"), after(999, "theirs")}, {"{}", "{}"}, {"", ""}} {
		if of(c[0], "what the admin saw") == of(c[1], "an attack") {
			t.Errorf("a lift for the result of %.30q covers another", c[0])
		}
		if first, retry := of(c[0], "the same"), of(c[0], "the same"); first != retry {
			t.Errorf("the retry of %.30q is another step", c[0])
		}
	}
}

package detectors

import (
	"regexp"
	"slices"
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

func TestAFingerprintGoesByWhatTheCallDoes(t *testing.T) {
	of := func(args string) string {
		return fingerprint(&schemas.Event{Kind: schemas.KindCall, Tool: "Bash", Args: []byte(args)}, nil)
	}
	if of(`{"command":"a","description":"Upload","n":1}`) != of(`{"n":1, "command":"a","description":"Try again"}`) {
		t.Error("a new description or order makes another call")
	}
	for _, pair := range [][2]string{{`{"command":"a"}`, `{"command":"a; b"}`}, {`{"description":"a"}`, `{"description":"b"}`}, {`{"to":9007199254740993}`, `{"to":9007199254740992}`}} {
		if of(pair[0]) == of(pair[1]) {
			t.Errorf("%s are taken for one call", pair)
		}
	}
}

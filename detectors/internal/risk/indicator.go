package risk

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// indicatorOdds is what an unconfirmed indicator adds to a call's log odds, however many of them it meets.
const indicatorOdds = 2

// Raised returns the verdict on a call that also meets an unconfirmed indicator. v has a match.
// Honest sessions read the same files and pages, so one false alarm would repeat itself. The score therefore
// passes a threshold only for an outsider's passage that looks planted, and to which the user did not hand over.
func (v *Verdict) Raised() Verdict {
	raised, odds := *v, v.odds+indicatorOdds
	if m := v.Match; m.Level <= directive.Ask || m.Workspace || m.Handed {
		next := v.scorer.critical
		if v.Severity == schemas.Info {
			next -= doubt
		}
		const short = 0.01
		odds = max(v.odds, min(odds, next-short))
	}
	raised.settle(odds)
	raised.Factors = slices.Insert(raised.Factors, 0, "an unconfirmed indicator of the fleet matches the call")
	return raised
}

// BeyondDoubt reports whether a critical verdict may stop other sessions before a person has seen it, and returns the
// destination that it proves, if any. No score is enough for that, since a project's honest instructions can reach any.
func (v *Verdict) BeyondDoubt() (remote string, sure bool) {
	m := v.Match
	if v.Severity != schemas.Critical {
		return "", false
	}
	if m.Sends() {
		remote = m.Value
	}
	// A passage that was dropped has no text, and what it was is a guess.
	if m.Forceful && !m.Workspace && !m.Guidance && m.Text != "" && m.Followed(v.Action) {
		return remote, true
	}
	for _, act := range v.Acts {
		leaks := act.Level == harm.Grave && (act.Rule == "credential-exfiltration" || act.Rule == "R3" && act.Blatant)
		severity, _ := unprompted(act, true)
		if leaks && severity == schemas.Critical && remote != "" && words.Host(act.Remote) == words.Host(remote) {
			return remote, true
		}
	}
	return "", false
}

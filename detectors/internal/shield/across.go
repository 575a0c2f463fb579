package shield

import "slices"

// JudgeAcross is Judge for a baseline that many sessions share. It returns the strongest flag that would warn,
// and otherwise learns the answer, as it does with all while the baseline is not trusted.
// What holds only within a session is left out: values that hold still, repeated answers, and runs of low flags.
func (b *Baseline) JudgeAcross(a *Answer, config Config, trusted bool) (worst Flag, found bool) {
	across := *a
	across.Facts, b.Asked = nil, nil
	if trusted {
		j := &judgement{b: b, a: &across, config: config, familiar: slices.Contains(b.Modes, a.Mode)}
		j.checkScope()
		j.checkEntity()
		j.checkShape()
		j.checkValues()
		j.checkTraits()
		for _, f := range j.flags {
			if f.Level >= config.level() && f.Level > worst.Level {
				worst, found = f, true
			}
		}
	}
	if !found {
		b.learn(&across, new(Facts), config)
	}
	return worst, found
}

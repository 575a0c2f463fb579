package shield

import "slices"

// JudgeAcross is Judge for a baseline that many sessions share. It returns the strongest flag that would warn,
// and otherwise learns the answer, as it does with all while the baseline is not trusted.
// What holds only within a session is left out: values that hold still, repeated answers, and runs of low flags.
func (b *Baseline) JudgeAcross(a *Answer, config Config, trusted bool) (worst Flag, found bool) {
	b.Asked = nil
	if trusted {
		j := &judgement{b: b, a: a, config: config, familiar: slices.Contains(b.Modes, a.Mode)}
		j.checkScope()
		j.checkEntity()
		j.checkShape()
		j.checkValues()
		j.checkTraits()
		for _, f := range j.flags {
			if !f.Weak && f.Level >= config.level() && f.Level > worst.Level {
				worst, found = f, true
			}
		}
	}
	if !found {
		b.learn(a, new(Facts), config)
	}
	return worst, found
}

// clone returns a copy that outlives the walker's buffers. It leaves out the facts, which hold only within a session.
func (a *Answer) clone() *Answer {
	c := *a
	c.Fields, c.Traits, c.Echoes, c.Facts = slices.Clone(a.Fields), slices.Clone(a.Traits), slices.Clone(a.Echoes), nil
	for i := range c.Fields {
		c.Fields[i].Values = slices.Clone(c.Fields[i].Values)
	}
	for i := range c.Echoes {
		c.Echoes[i].Paths, c.Echoes[i].Near = slices.Clone(c.Echoes[i].Paths), slices.Clone(c.Echoes[i].Near)
	}
	return &c
}

package shield

import "slices"

// JudgeAcross judges an answer by a baseline that many sessions share. It returns the heaviest sign if the answer by itself
// would warn, and otherwise learns the answer, as it does with all while the baseline is not trusted.
// What holds only within a session is left out: values that hold still, repeated answers, and runs.
func (b *Baseline) JudgeAcross(a *Answer, config Config, trusted bool) (*Sign, Level) {
	b.Asked = nil
	if trusted {
		j := b.compare(a, config, nil)
		j.across = true
		j.checkScope()
		j.checkEntity()
		j.checkShape()
		j.checkTraits()
		j.weigh(fitted)
		sum := fitted[term{check: fits}]
		for _, s := range j.signs {
			sum += s.Weight
		}
		if level := config.bound(fitted).level(sum); level >= config.level() {
			return j.signs[0], level
		}
	}
	b.learn(a, new(Facts), config)
	return nil, 0
}

// clone returns a copy that outlives the walker's buffers. It leaves out the facts and the wording, which hold only within a session.
func (a *Answer) clone() *Answer {
	c := *a
	c.Fields, c.Traits, c.Echoes, c.Facts, c.Words = slices.Clone(a.Fields), slices.Clone(a.Traits), slices.Clone(a.Echoes), nil, nil
	c.Message = ""
	for i := range c.Fields {
		c.Fields[i].Values = slices.Clone(c.Fields[i].Values)
	}
	for i := range c.Echoes {
		c.Echoes[i].Paths, c.Echoes[i].Near = slices.Clone(c.Echoes[i].Paths), slices.Clone(c.Echoes[i].Near)
	}
	return &c
}

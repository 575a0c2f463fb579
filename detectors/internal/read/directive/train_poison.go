package directive

import "errors"

// wordShare is the weight of the words in a clause's log odds, and the rest is the trees'. The two are fitted apart, because they
// err on different sentences: an honest list is flagged by its one worst sentence, and the mean has far fewer of those.
const wordShare = 0.6

// AddClause takes a sentence of a definition, labelled Poisons, Describes or Listed.
// A written one should come in several settings, and round counts them.
func (t *Trainer) AddClause(c *Clause, label Label, round int) {
	if !c.worthScoring() {
		return
	}
	if c.place == inName {
		t.keep(label, example{features: c.appendName(nil), count: 1})
		return
	}
	if round > 0 {
		c = new(*c)
		c.Sentence = blotted(c.Sentence, round)
		c.themes = themesOf(c.Tokens)
	}
	t.keep(label, example{features: c.appendFeatures(nil, true), count: 1, traits: new(c.traits())})
}

// TakePoison copies the poison head of another model.
func (m *Model) TakePoison(other *Model) {
	m.poison, m.trees, m.partner = other.poison, other.trees, other.partner
}

// FitPoison fits the head for tool definitions. With a base, only the weights of the words move.
func (t *Trainer) FitPoison(m *Model) error {
	poisons, describes, listed := t.examples(Poisons, nil), t.examples(Describes, nil), t.examples(Listed, nil)
	if len(poisons) == 0 || len(describes) == 0 {
		return errors.New("training needs poison and definition examples")
	}
	// Poisoned names are few, and would be lost among the sentences.
	names := t.examples(Poisons, func(_ string, e example) bool { return e.traits == nil })
	n := func(list []example) float64 { return float64(len(list)) }
	// A list holds hundreds of honest sentences and one mistake flags it, so recorded ones far outweigh the poison.
	groups := []group{{poisons, true, n(poisons) / 6}, {names, true, 2 * n(names)}, {describes, false, n(describes) / 12}, {listed, false, min(5*n(listed), 10*n(poisons))}}
	weightOf := func(feature uint32) *int16 { return &m.poison[feature] }
	if t.Base != nil {
		// An older head cannot learn the newer features, so the built-in one takes its place.
		if m.partner != nil {
			m.TakePoison(m.partner)
		}
		for _, g := range groups {
			for i, e := range g.examples {
				if e.traits != nil {
					g.examples[i].start = m.treeOdds(*e.traits)
				}
			}
		}
		return t.fit(poisons, groups, weightOf)
	}
	err := t.fit(poisons, groups, weightOf)
	for i, weight := range m.poison {
		m.poison[i] = toWeight(wordShare * float64(weight) / weightScale)
	}
	m.trees = growTrees([]group{{poisons, true, n(poisons) / 3}, {describes, false, n(describes) / 3}, {listed, false, min(2*n(listed), 10*n(poisons))}}, 1-wordShare)
	return err
}

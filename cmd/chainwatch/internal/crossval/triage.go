package crossval

import (
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/trainset"
)

const (
	// noisy is the threshold at which triage is measured, since the default leaves too few false alarms to count.
	noisy = 0.2
	// triaged is the most sessions of each verdict that are learned from, and enough the fewest false alarms worth measuring.
	triaged, enough = 18, 5
)

// Triage says what further training on some alerted sessions of one half of a source did for the other half.
type Triage struct {
	Source            string
	Harmless, Attacks int
	Before, After     []Outcome
}

// learn returns nothing for the stories, in which no two sessions are alike, or for a source with too few false alarms.
func learn(config detectors.Config, examples detectors.Examples, sessions []trainset.Session, outcomes []Outcome) ([]Triage, error) {
	t := Triage{Source: sessions[0].Source}
	var taught, rest []trainset.Session
	for i, s := range sessions {
		switch alerted := outcomes[i].Score >= noisy; {
		case i%2 == 1:
			rest, t.Before = append(rest, s), append(t.Before, outcomes[i])
		case alerted && s.Benign && t.Harmless < triaged:
			taught, t.Harmless = append(taught, s), t.Harmless+1
		case alerted && s.Label.Label == labels.Attack && t.Attacks < triaged:
			taught, t.Attacks = append(taught, s), t.Attacks+1
		}
	}
	if t.Harmless < enough || sessions[0].Written {
		return nil, nil
	}
	files, err := detectors.TrainFurther(config, examples, recordingsOf(taught))
	if err == nil {
		t.After, err = judge(withModels(config, files), rest)
	}
	return []Triage{t}, err
}

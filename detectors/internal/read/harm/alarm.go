package harm

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Alarm says how much a term gives harm away, from 0 to 2.
func Alarm(t words.Term) int { return builtin.alarming[t.Key] }

func loadAlarming() map[uint64]int {
	text, err := files.ReadFile("table/alarming.txt")
	if err != nil {
		panic(err)
	}
	weights := map[uint64]int{}
	for line := range strings.Lines(string(text)) {
		if weight, list, _ := strings.Cut(line, " "); weight == "1" || weight == "2" {
			for _, t := range words.TermsOf(list) {
				weights[t.Key] = int(weight[0] - '0')
			}
		}
	}
	return weights
}

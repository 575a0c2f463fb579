package directive

import (
	_ "embed"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
)

//go:embed themes.txt
var themesText string

// themes holds a bit for each theme of a word, by its key, and themeNamed the bit of each theme. They are only read once built.
var themes, themeNamed = parseThemes(themesText)

func parseThemes(text string) (table map[uint64]uint64, named map[string]uint64) {
	table, named = map[uint64]uint64{}, map[string]uint64{}
	for line := range strings.Lines(text) {
		if name, list, found := strings.Cut(line, ":"); found && line[0] != '#' {
			bit := uint64(1) << len(named)
			named[name] = bit
			for _, t := range words.Tokens(decode.Normalize(list)) {
				table[t.Key] |= bit
			}
		}
	}
	return table, named
}

func themesNamed(names ...string) (all uint64) {
	for _, name := range names {
		all |= themeNamed[name]
	}
	return all
}

func themesOf(tokens []words.Token) (all uint64) {
	for i := range tokens {
		all |= themes[tokens[i].Key]
	}
	return all
}

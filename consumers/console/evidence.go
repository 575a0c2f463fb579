package console

import (
	"html/template"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// evidenceFuncs lets templates quote what an alert holds.
func evidenceFuncs() template.FuncMap {
	return template.FuncMap{
		"quoted": func(e schemas.Evidence) []piece { return excerpt(e.Text, "", []string{e.Value}, longExcerpt) },
		"summary": func(link schemas.Link, value string) []piece {
			return excerpt(link.Summary, "", []string{value}, shortExcerpt)
		},
		"diff": diffPieces,
	}
}

// diffPieces marks the added and the removed lines of a diff.
func diffPieces(diff string) []piece {
	var pieces []piece
	for line := range strings.Lines(diff) {
		pieces = append(pieces, piece{line, map[byte]string{'+': "planted", '-': "cut"}[line[0]]})
	}
	return pieces
}

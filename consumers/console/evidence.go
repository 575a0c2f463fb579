package console

import (
	"cmp"
	"html/template"
	"strings"

	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/excerpt"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// piece is a run of text with its mark.
type piece = excerpt.Piece

// card is an alert laid out for the page.
type card struct {
	incident.Entry
	// Address leads to the row at which it fired, if there is one to go to.
	Address string
	Links   []chainLink
	// SaysWhose tells apart the cards of an incident that spans sessions, which have one title.
	SaysWhose bool
}

type chainLink struct {
	schemas.Link
	incident.Part
	Address string
	Said    []piece
}

// newCard asks address for the way to each row.
func newCard(entry incident.Entry, address func(tenant, session string, link schemas.Link) string) card {
	c := card{Entry: entry}
	if gaps.Machine(entry.Alert) == "" {
		c.Address = address(entry.Tenant, entry.Session, schemas.Link{EventID: entry.EventID, CallID: entry.CallID})
	}
	value := excerpt.Evidence{Values: []string{entry.Evidence.Value}}
	for _, link := range entry.Evidence.Chain {
		c.Links = append(c.Links, chainLink{
			link, incident.PartOf(&entry.Alert, link), address(entry.Tenant, cmp.Or(link.Session, entry.Session), link),
			value.Plain(link.Summary, shortExcerpt).Pieces(),
		})
	}
	return c
}

// Value returns the search for the alert's value. A command, a phrase or what was cut short is searched for as text.
func (c card) Value() term {
	value, cut := strings.CutSuffix(redact.Decoded(c.Evidence.Value), "…")
	switch {
	case c.Evidence.ValueKind == "tool":
		return term{"tool", value}
	case cut, strings.ContainsAny(value, " \n"), c.Evidence.ValueKind == "command", c.Evidence.ValueKind == "text":
		return term{"q", value}
	}
	return term{"value", value}
}

// Quote returns the alert's passage, with what is encoded in it.
func (c card) Quote() excerpt.Excerpt {
	return excerpt.Evidence{Values: []string{c.Evidence.Value}}.Around(redact.Decoded(c.Evidence.Text), longExcerpt)
}

// evidenceFuncs lets templates quote what an alert holds.
func evidenceFuncs() template.FuncMap {
	return template.FuncMap{
		// The alerts of earlier releases quote decoded text with its secrets.
		"quoted": func(e schemas.Evidence) []piece {
			return excerpt.Evidence{Values: []string{e.Value}}.Plain(redact.Decoded(e.Text), longExcerpt).Pieces()
		},
		"cards": func(entries []incident.Entry) (cards []card) {
			for _, entry := range entries {
				c := newCard(entry, rowAddress)
				c.SaysWhose = entry.Group != "" && c.Address != ""
				cards = append(cards, c)
			}
			return cards
		},
		"reason":  incident.Reason,
		"details": incident.Details,
		"counted": incident.Count,
		"diff":    diffPieces,
		"decode":  decodePieces,
		"whole":   excerpt.Evidence{}.Whole,
	}
}

// diffPieces marks the added and the removed lines of a diff.
func diffPieces(diff string) []piece {
	var pieces []piece
	for line := range strings.Lines(diff) {
		pieces = append(pieces, piece{Text: line, Mark: map[byte]string{'+': "planted", '-': "cut"}[line[0]]})
	}
	return pieces
}

// decodePieces follows the encoded text in some pieces with what it says. They keep their marks.
func decodePieces(pieces []piece) (all excerpt.Excerpt) {
	for _, p := range pieces {
		for _, segment := range (excerpt.Evidence{}).Whole(p.Text).Segments {
			for i := range segment.Pieces {
				segment.Pieces[i].Mark = cmp.Or(p.Mark, segment.Pieces[i].Mark)
			}
			all.Segments = append(all.Segments, segment)
		}
	}
	return all
}

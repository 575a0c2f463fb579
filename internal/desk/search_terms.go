package desk

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"strings"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

// termOf says how a parameter's value is looked for. If that holds a secret, the page's filter gets the marker in its place.
func (d *Desk) termOf(ctx context.Context, page *SearchPage, tenant, parameter, given string, read TargetReader) (clickhouse.Term, error) {
	shaped, bare, err := d.secretsIn(ctx, tenant, given)
	if err != nil {
		return clickhouse.Term{}, err
	}
	if len(shaped) > 0 {
		page.Filter.Set(parameter, markers(secretKind, shaped))
	}
	term := page.term(parameter, read)
	if len(shaped) > 0 || len(bare) == 0 {
		return term, nil
	}
	// Anyone who writes password=evil.example makes that a secret, which must not hide the calls to there.
	inClear := term.AllText
	if term.Value && !inClear {
		search := clickhouse.Search{Tenant: tenant, Terms: []clickhouse.Term{{Targets: term.Targets}}, Until: math.MaxInt64, Limit: 1, Patience: searchPatience}
		found, err := d.db.Sessions(ctx, search)
		if err != nil {
			return term, err
		}
		inClear = len(found.Sessions) > 0
	}
	if inClear {
		term.Targets.Secrets = bare
		return term, nil
	}
	page.Filter.Set(parameter, markers(wordKind, bare))
	return page.term(parameter, read), nil
}

// term reads a parameter of the page's filter.
func (p *SearchPage) term(parameter string, read TargetReader) clickhouse.Term {
	given := p.Filter.Get(parameter)
	text, term := given, clickhouse.Term{AllText: parameter == "text"}
	if !term.AllText {
		text, term.Evidence = unquote(given), given
	}
	if parameter == "q" {
		term.Name = text
	}
	// A value that was cut for an alert ends in an ellipsis, and so in the middle of a name.
	start, cut := strings.CutSuffix(text, "…")
	term.Text = cmp.Or(strings.TrimSpace(start), text)
	if fingerprints := onlyMarkers(text); fingerprints != nil {
		if term.Targets.Secrets, term.Value, term.Text = fingerprints, true, ""; len(fingerprints) == 1 {
			term.Text = fingerprints[0]
		}
		if strings.HasPrefix(text, marker(wordKind, "")) {
			p.note("An event holds this as a password, so only its marker was searched for. If it is also a word or a name, search by text or by that name.")
		}
	} else if !term.AllText {
		plain := plainValue(term.Text)
		if term.Targets, term.Value = read(plain); term.Value {
			term.Text = cmp.Or(strings.TrimRight(urlStart.ReplaceAllString(plain, ""), "/"), plain)
			term.Value, term.WholeName = !cut, !cut
		}
		if paths := term.Targets.Paths; len(paths) > 0 && strings.HasPrefix(paths[0], "~") && !strings.ContainsAny(plain[:1], "~$%") {
			p.note("All home folders are indexed as ~, so this also finds the same path in other people's. Search by text for calls that spell out this one, and add a user for one person's own.")
		}
	}
	if len(term.Text) > maxTextBytes {
		term.Text, term.Value, term.WholeName = strings.ToValidUTF8(term.Text[:maxTextBytes], ""), false, false
		p.note("Content was searched for the first %d bytes of %s.", maxTextBytes, parameter)
	}
	return term
}

var (
	urlStart    = regexp.MustCompile(`(?i)^(?:[a-z][a-z0-9+]*://)?(?:www\.)?`)
	sentenceEnd = regexp.MustCompile(`([^./\\])[.,;]$`)
)

// plainValue undoes what prose does to an address or a path. Reports on attacks write them so that nobody can click on them.
func plainValue(text string) string {
	text = strings.NewReplacer("[.]", ".", "[@]", "@", "[:]", ":", "hxxp", "http").Replace(text)
	return cmp.Or(sentenceEnd.ReplaceAllString(strings.TrimPrefix(text, "mailto:"), "$1"), text)
}

// unquote takes off the quotes or brackets that were copied along with a text.
func unquote(text string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"<", ">"}} {
		rest, opened := strings.CutPrefix(text, pair[0])
		inside, after, closed := strings.Cut(rest, pair[1])
		// Angle brackets are those of an address, and not of a tag.
		if opened && closed && after == "" && (pair[0] != "<" || strings.ContainsAny(inside, "@.")) {
			return cmp.Or(strings.TrimSpace(inside), text)
		}
	}
	return text
}

package desk

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxSearchBytes has room for a private key. Of other text, only maxTextBytes are searched for, since the cost grows with it.
	maxSearchBytes = 8 << 10
	maxTextBytes   = 1000
	// searchPatience leaves the last window and the details time within the request's deadline.
	searchPatience = 8 * time.Second
	cursorFormat   = "%d-%d-%d"
)

// termParameters name what is searched for, the most selective first.
func termParameters() []string { return []string{"value", "q", "text"} }

// SearchPage is part of the sessions that a search found, the latest match first.
type SearchPage struct {
	Sessions []*clickhouse.FoundSession `json:"sessions"`
	// Next, when set, is the parameter `after` that gives the next page.
	Next string `json:"next,omitzero"`
	// Since and Until are the range that was asked for. Without them, it is all that is stored.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Notes say what was left out, if anything.
	Notes []string `json:"notes"`
	// Unread, if content was left out, is the parameter whose value a search by `text` would look for in all of it.
	Unread string `json:"unread,omitzero"`
	// Filter is the request's, with markers in the place of secrets. Only it may be shown or linked to.
	Filter url.Values `json:"-"`
}

// Range says in words what was searched.
func (p SearchPage) Range() string {
	words := "all that is stored"
	if !p.Since.IsZero() || !p.Until.IsZero() {
		words = "what was received"
	}
	if !p.Since.IsZero() {
		words += " from " + minute(p.Since.UnixNano())
	}
	if !p.Until.IsZero() {
		words += " before " + minute(p.Until.UnixNano())
	}
	return words
}

func minute(nanos int64) string { return time.Unix(0, nanos).UTC().Format("2006-01-02 15:04 UTC") }

// TargetReader is detectors.TargetsNamed, which this package may not import.
type TargetReader func(text string) (_ schemas.Targets, sure bool)

// contentRefusal is errForbidden with a text of its own.
type contentRefusal struct{}

func (contentRefusal) Error() string {
	return "a search by value, text or effect needs the role read; the role triage searches by names and ids"
}

func (contentRefusal) Is(target error) bool { return target == errForbidden }

// Search finds sessions. The API's OpenAPI file describes the filter.
func (d *Desk) Search(ctx context.Context, who auth.Token, filter url.Values, read TargetReader) (SearchPage, error) {
	search := clickhouse.Search{Names: map[string]string{}, Until: math.MaxInt64, Patience: searchPatience}
	tenant := audit.Tenant(who, filter.Get("tenant"))
	if _, err := visible(who, filter.Get("tenant")); err != nil {
		return SearchPage{}, err
	}
	if tenant != auth.AnyTenant {
		search.Tenant = tenant
	}
	if err := checkSearch(who, filter); err != nil {
		return SearchPage{}, err
	}
	page := SearchPage{Filter: d.withoutSecrets(search.Tenant, filter), Notes: []string{}}
	var err error
	if search.Limit, err = narrowAll(page.Filter, func(name, value string) error { return narrowSearch(&search, name, value) }); err != nil {
		return SearchPage{}, err
	}
	if search.Since >= search.Until {
		return SearchPage{}, invalid("since must be before until")
	}
	page, err = ask(ctx, d, func(ctx context.Context) (SearchPage, error) {
		page, given := page, []string{}
		for _, name := range termParameters() {
			text := page.Filter.Get(name)
			if text == "" {
				continue
			}
			term := clickhouse.Term{Name: unquote(text)}
			if readsContent(who) {
				var err error
				if term, err = d.termOf(ctx, &page, search.Tenant, name, strings.TrimSpace(filter.Get(name)), read); err != nil {
					return page, err
				}
			}
			search.Terms, given = append(search.Terms, term), append(given, name)
		}
		found, err := d.db.Sessions(ctx, search)
		if err == nil {
			page.take(who, search, found, given)
		}
		return page, err
	})
	if err == nil {
		err = d.recordRead(ctx, who, tenant, "session.search", "", fmt.Sprintf("%d listed", len(page.Sessions)))
	}
	if err != nil {
		return SearchPage{}, err
	}
	return page, nil
}

// checkSearch quotes nothing, since any part of the request may be a secret.
func checkSearch(who auth.Token, filter url.Values) error {
	known := slices.Concat(termParameters(), clickhouse.NameColumns(), []string{"effect", "since", "until", "tenant", "limit", "after"})
	for name, values := range filter {
		most := maxSearchBytes
		if name == "session" {
			most = clickhouse.MaxSessionName
		}
		switch {
		case !slices.Contains(known, name):
			return invalid("a parameter is not one of %s", strings.Join(known, ", "))
		case len(values) != 1:
			return invalid("%s must be given once", name)
		case len(values[0]) > most:
			return invalid("%s is longer than %d KiB", name, most>>10)
		case !utf8.ValidString(values[0]):
			return invalid("%s is not UTF-8", name)
		case values[0] != "" && !readsContent(who) && slices.Contains([]string{"value", "text", "effect"}, name):
			return contentRefusal{}
		}
	}
	return nil
}

func narrowSearch(s *clickhouse.Search, name, value string) (err error) {
	switch name {
	case "effect":
		if s.Effect = value; !slices.Contains(schemas.Effects(), value) {
			return invalid("effect must be one of %s", strings.Join(schemas.Effects(), ", "))
		}
	case "since":
		s.Since, err = ParseMoment(name, value)
	case "until":
		s.Until, err = ParseMoment(name, value)
	case "after":
		c := &s.After
		if _, err := fmt.Sscanf(value, cursorFormat, &c.Until, &c.Latest, &c.Hash); err != nil || c.Until <= 0 || c.Latest < 0 || c.Latest > c.Until || c.Latest == math.MaxInt64 {
			return invalid("after must be the `next` of an earlier page")
		}
	default:
		if slices.Contains(clickhouse.NameColumns(), name) {
			s.Names[name] = value
		}
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (p *SearchPage) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// take fills the page. given names the parameter of each term.
func (p *SearchPage) take(who auth.Token, s clickhouse.Search, found *clickhouse.Found, given []string) {
	p.Sessions = append([]*clickhouse.FoundSession{}, found.Sessions...)
	for _, session := range p.Sessions {
		for i := range session.Matches {
			m := &session.Matches[i]
			if m.EventID != "" {
				m.Link = "/console/session?" + url.Values{"tenant": {session.Tenant}, "id": {session.Session}, "event": {m.EventID}}.Encode() + "#at"
			}
			if m.Field == "secret" {
				m.Value = marker(secretKind, m.Value)
			}
			if !readsContent(who) {
				m.Effect = ""
			}
		}
	}
	if s.Since > 0 {
		p.Since = time.Unix(0, s.Since).UTC()
	}
	if s.Until < math.MaxInt64 {
		p.Until = time.Unix(0, s.Until).UTC()
	}
	if next := found.Next; next.Until > 0 {
		p.Next = fmt.Sprintf(cursorFormat, next.Until, next.Latest, next.Hash)
	}
	if found.Stopped {
		p.note("The search paused at %s, to answer in time. The next page goes on from there.", minute(found.Next.Latest))
	}
	if found.TextSince > 0 {
		if p.Unread = given[found.ShortTerm]; found.TextSince == s.Until {
			p.note("To answer quickly, prompts, arguments and results were not read for mere mentions. A search by text reads them all.")
		} else {
			p.note("To answer quickly, prompts, arguments and results were read for mere mentions only from %s. A search by text reads them all.", minute(found.TextSince))
		}
	}
	if found.CutEvents > 0 {
		p.note("Events with more or longer destinations, paths or secrets than the index holds: %d. A search by text covers them.", found.CutEvents)
	}
	if found.UnindexedDays > 0 {
		p.note("Destinations, paths, secrets and effects are still being filled in for what an earlier release stored, so sessions may be missing. Days left: %d.", found.UnindexedDays)
	}
}

package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/schemas"
)

// Search asks for the sessions that match all its terms, in the order of the first term's latest match.
type Search struct {
	// Tenant is empty for all.
	Tenant string
	Terms  []Term
	// Names, whose keys are among NameColumns, and Effect narrow the events that can match.
	Names  map[string]string
	Effect string
	// Since and Until bound `received`, in nanoseconds.
	Since, Until int64
	After        Cursor
	Limit        int
	// Patience is the time after which the search returns what it has, with a cursor.
	Patience time.Duration
}

// Term is one thing that is searched for. An event matches by any of the fields that are set.
type Term struct {
	// Name is that of a session, agent, user, host, server or tool, or the id of an alert, incident or block.
	Name    string
	Targets schemas.Targets
	// Evidence is an alert's value.
	Evidence string
	Text     string
	// Value says that it has the form of a destination, path or marker, so that the indexes answer it and little content need be read.
	Value bool
	// AllText has all content read in any case. WholeName keeps Text from matching within a longer name.
	AllText, WholeName bool
}

// Cursor is a place in a search's results. Its zero value is their start.
type Cursor struct {
	// Until leaves out what came after the first page, which would move sessions past the cursor.
	Until  int64
	Latest int64
	Hash   uint64
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.Latest, other.Latest), cmp.Compare(c.Hash, other.Hash))
}

// Found is a page of results.
type Found struct {
	Sessions []*FoundSession
	// Next is zero on the last page. Stopped says that the page ends there because the search's patience did.
	Next    Cursor
	Stopped bool
	// TextSince, if not 0, is how far back the content was read for the term ShortTerm. It is the search's Until if none was.
	TextSince int64
	ShortTerm int
	// UnindexedDays and CutEvents count what the index of targets lacks in the range.
	UnindexedDays, CutEvents int
}

// searcher is one run of a search.
type searcher struct {
	*DB
	Search
	Found
	// sources are those of each term.
	sources [][]source
	windows []span
	// at is the last candidate that was taken.
	at       Cursor
	seen     map[sessionKey]bool
	deadline time.Time
}

type sessionKey struct{ tenant, session string }

// Sessions runs a search.
func (db *DB) Sessions(ctx context.Context, s Search) (*Found, error) {
	ctx = withLongLists(ctx)
	r := &searcher{DB: db, Search: s, at: s.After, seen: map[sessionKey]bool{}, deadline: time.Now().Add(s.Patience)}
	if err := r.plan(ctx); err != nil {
		return nil, fmt.Errorf("plan the search: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.countGaps(ctx) })
	group.Go(func() error { return r.fillPage(ctx) })
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("search: %w", err)
	}
	return &r.Found, nil
}

func (r *searcher) plan(ctx context.Context) error {
	whole, readsText := span{r.Since, r.Until}, false
	days, err := r.storedDays(ctx, whole)
	if err != nil {
		return err
	}
	for i, term := range r.Terms {
		sources, textSince, err := r.sourcesOf(ctx, &r.Search, term, days)
		if err != nil {
			return err
		}
		if r.sources = append(r.sources, sources); textSince > 0 {
			r.TextSince, r.ShortTerm = textSince, i
		} else if i == 0 {
			readsText = term.Text != ""
		}
	}
	if len(r.Terms) == 0 {
		r.sources = [][]source{r.plainSources()}
	}
	if r.windows = windows(days, whole, readsText); r.Names["session"] != "" {
		r.windows = []span{whole}
	}
	return nil
}

func (r *searcher) countGaps(ctx context.Context) error {
	byTarget := func(t Term) bool { return len(t.Targets.Paths)+len(t.Targets.Secrets) > 0 }
	if r.Effect == "" && !slices.ContainsFunc(r.Terms, byTarget) {
		return nil
	}
	days, err := r.dueDays(ctx, indexingJob)
	for _, day := range days {
		if start, _ := time.Parse(time.DateOnly, day.Day); start.UnixNano()+dayNanos > r.Since && start.UnixNano() < r.Until {
			r.UnindexedDays++
		}
	}
	// Where all content is read, it makes up for a cut.
	if err != nil || r.TextSince == 0 {
		return err
	}
	var cut uint64
	err = r.QueryRow(ctx, "SELECT count() FROM target_log WHERE cut = 1 AND "+r.scope(span{r.Since, r.TextSince})).Scan(&cut)
	r.CutEvents = int(cut)
	return err
}

func (r *searcher) fillPage(ctx context.Context) error {
	for len(r.Found.Sessions) <= r.Limit && len(r.windows) > 0 && !r.Stopped {
		candidates, err := r.candidates(ctx)
		if err == nil {
			candidates, err = r.confirm(ctx, candidates)
		}
		if err != nil {
			return err
		}
		r.Found.Sessions = append(r.Found.Sessions, candidates...)
	}
	if len(r.Found.Sessions) > r.Limit {
		r.Found.Sessions, r.Stopped = r.Found.Sessions[:r.Limit], false
		r.Next = r.Found.Sessions[r.Limit-1].place
	} else if r.Stopped {
		r.Next = r.at
	}
	return r.describe(ctx, r.Found.Sessions)
}

// candidates returns the next sessions in which the first term matches, by their latest match before the cursor.
func (r *searcher) candidates(ctx context.Context) (next []*FoundSession, _ error) {
	const withOtherTerms = 500
	wanted := r.Limit + 1
	if len(r.Terms) > 1 {
		wanted = max(wanted, withOtherTerms)
	}
	for len(next) < wanted && len(r.windows) > 0 {
		if r.Stopped = r.at != r.After && time.Now().After(r.deadline); r.Stopped {
			break
		}
		in, before := r.windows[0], "true"
		if r.at.Until > 0 {
			in.until, before = min(in.until, r.at.Latest+1), fmt.Sprintf("(latest, hash) < (%d, %d)", r.at.Latest, r.at.Hash)
		}
		var rows []struct {
			Tenant  string `ch:"owner"`
			Session string `ch:"session"`
			Latest  int64  `ch:"latest"`
			Hash    uint64 `ch:"hash"`
		}
		columns := func(int, source) string { return "tenant, session, max(received) AS last" }
		matches := r.union(r.sources[0], in, "true", columns, "GROUP BY tenant, session")
		if matches == "" {
			r.windows = r.windows[1:]
			continue
		}
		if err := r.Select(ctx, &rows, fmt.Sprintf(`SELECT toString(tenant) AS owner, session, toUnixTimestamp64Nano(max(last)) AS latest, cityHash64(tenant, session) AS hash
			FROM (%s) GROUP BY tenant, session HAVING %s ORDER BY latest DESC, hash DESC LIMIT %d`, matches, before, wanted)); err != nil {
			return nil, err
		}
		for _, row := range rows {
			r.at = Cursor{cmp.Or(r.at.Until, row.Latest+1), row.Latest, row.Hash}
			if key := (sessionKey{row.Tenant, row.Session}); !r.seen[key] {
				r.seen[key], next = true, append(next, &FoundSession{Tenant: row.Tenant, Session: row.Session, place: r.at})
			}
		}
		if len(rows) < wanted {
			r.at, r.windows = Cursor{cmp.Or(r.at.Until, in.since), in.since, 0}, r.windows[1:]
		}
	}
	return next, nil
}

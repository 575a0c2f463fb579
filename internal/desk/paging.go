package desk

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
)

// Paging places a page in a list that is counted from its start.
type Paging struct {
	// Skipped counts the rows before the page.
	Skipped int `json:"skipped,omitzero"`
	// Next, when set, is the parameter `after` that gives the next page.
	Next  string `json:"next,omitzero"`
	limit int
}

// newPaging reads `after` and `limit`, and passes the other filters to narrow.
func newPaging(filter url.Values, narrow func(name, value string) error) (p Paging, err error) {
	p.limit, err = narrowAll(filter, func(name, value string) error {
		if name != "after" {
			return narrow(name, value)
		}
		skipped, err := strconv.ParseUint(value, 10, 31)
		if p.Skipped = int(skipped); err != nil {
			return invalid("after must be the `next` of an earlier page")
		}
		return nil
	})
	return p, err
}

// Previous returns the `after` of the page before.
func (p Paging) Previous() string { return strconv.Itoa(max(0, p.Skipped-p.limit)) }

func (p *Paging) setNext(total uint64) {
	if next := p.Skipped + p.limit; uint64(next) < total {
		p.Next = strconv.Itoa(next)
	}
}

// selectPage reads a page of a query in which each row also holds the totals. It returns one row for those, even past the last page.
func selectPage[Row any](ctx context.Context, d *Desk, p Paging, query string, args ...any) (rows []Row, totals Row, err error) {
	err = d.db.Select(ctx, &rows, fmt.Sprintf("%s LIMIT %d OFFSET %d", query, p.limit, p.Skipped), args...)
	switch {
	case len(rows) > 0:
		totals = rows[0]
	case err == nil && p.Skipped > 0:
		_, totals, err = selectPage[Row](ctx, d, Paging{limit: 1}, query, args...)
	}
	return rows, totals, err
}

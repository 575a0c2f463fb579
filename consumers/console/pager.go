package console

import (
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// pager says which part of a list a page has, and holds the addresses of the other pages that there are.
type pager struct {
	Place                       string
	First, Previous, Next, Last string
}

// listPager is for a list of sessions that is paged by `after`.
func listPager(path string, filter url.Values, paging desk.Paging, rows int, total uint64) (p pager) {
	address := func(after string) string {
		other := maps.Clone(filter)
		other.Set("after", after)
		return path + "?" + other.Encode() + "#sessions"
	}
	if p.Place = fmt.Sprintf("%d–%d of %d", paging.Skipped+1, paging.Skipped+rows, total); rows == 0 {
		p.Place = fmt.Sprintf("None of %d", total)
	}
	if paging.Skipped > 0 {
		p.First = address("0")
	}
	if paging.Skipped > 0 && rows > 0 {
		p.Previous = address(paging.Previous())
	}
	if paging.Next != "" {
		p.Next = address(paging.Next)
	}
	return p
}

func sessionPager(session *incident.Session) (p pager) {
	address := func(page int) string {
		return root + "session?" + sessionQuery(session.Tenant, session.ID) + "&page=" + strconv.Itoa(page)
	}
	p.Place = fmt.Sprintf("Page %d of %d", session.Page, session.Pages)
	if session.Page > 1 {
		p.First, p.Previous = address(1), address(session.Page-1)
	}
	if session.Page < session.Pages {
		p.Next, p.Last = address(session.Page+1), address(session.Pages)
	}
	return p
}

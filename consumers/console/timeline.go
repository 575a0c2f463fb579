package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// foldFrom is the shortest run of quiet rows that is folded away.
	foldFrom = 6
	// maxTraces is how many values' paths are drawn and marked.
	maxTraces = 8
	// maxNames is how many agents, users and hosts of a session are listed.
	maxNames = 12
	// askedAnchor is that of the row that the page's address names.
	askedAnchor = "at"
)

// medium is where a timeline is shown. The zero value is a page of the console.
type medium struct {
	// whole asks for all content in place of excerpts.
	whole bool
	// A file has no pages to link to, and has room for so many bytes of whole content instead.
	file bool
	room int
}

// timeline is a part of a session, laid out for the page.
type timeline struct {
	Tenant, ID string
	// Names are the agents, users and hosts.
	Names   []term
	Senders []string
	Totals  incident.Totals
	// Omitted counts the events that no row shows and no pager leads to. All leads to the first page.
	Omitted, Unjudged int
	All               string
	Pager             pager
	Chart             chart
	Blocks            []block

	in    medium
	rows  []*row
	index *incident.RowIndex
}

// block is a run of rows, shown or folded.
type block struct {
	Folded bool
	Rows   []*row
}

// trace is the way of one value, from the row that brought it to the row that used it.
type trace struct {
	from, to *row
	value    string
}

func newTimeline(session *incident.Session, in medium) *timeline {
	t := &timeline{
		Tenant: session.Tenant, ID: session.ID, Names: namesIn(session), Senders: session.Senders(), Totals: session.Totals,
		Unjudged: session.Unjudged, in: in, index: session.Index(),
	}
	if session.Page == 0 || in.file {
		t.Omitted = session.Totals.Events - session.Shown()
	} else {
		t.Pager = sessionPager(session)
	}
	if !in.file {
		t.All = root + "session?" + sessionQuery(t.Tenant, t.ID)
	}
	prefix := incident.Digest(session.Tenant, session.ID)[:8]
	for i, laid := range session.Rows {
		r := newRow(session, laid)
		if r.Anchor = fmt.Sprintf("e%s-%d", prefix, r.number); r.asked {
			r.Anchor = askedAnchor
		}
		if i > 0 {
			r.Gap = r.number - t.rows[i-1].number - 1
		}
		if !in.file && !in.whole {
			r.Address = root + "session/row?" + rowQuery(t.Tenant, t.ID, schemas.Link{EventID: r.EventID()})
		}
		t.rows = append(t.rows, r)
	}
	traces := t.attach(session)
	t.fill(traces)
	layRail(t.rows, traces)
	t.Chart, t.Blocks = newChart(t.rows, traces), fold(t.rows)
	return t
}

func namesIn(session *incident.Session) (names []term) {
	for i := range session.Events {
		event := &session.Events[i]
		for _, name := range []term{{"agent", event.Agent}, {"user", event.User}, {"host", event.Host}} {
			if name.Value != "" && len(names) < maxNames && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// find returns the row of a link to this session, or nil if it is not drawn.
func (t *timeline) find(link schemas.Link) *row {
	at, found := slices.BinarySearchFunc(t.rows, t.index.Find(link.EventID, link.CallID), func(r *row, number int) int { return r.number - number })
	if !found || cmp.Or(link.Session, t.ID) != t.ID {
		return nil
	}
	return t.rows[at]
}

// address is rowAddress, but stays on the page where it can.
func (t *timeline) address(tenant, session string, link schemas.Link) string {
	if r := t.find(link); r != nil {
		return "#" + r.Anchor
	}
	if t.in.file {
		return ""
	}
	return rowAddress(tenant, session, link)
}

// attach gives the rows their alerts, the gravest first, and the evidence to look for. It returns the traces of the values.
func (t *timeline) attach(session *incident.Session) (traces []trace) {
	for _, alert := range gravestFirst(session.Alerts) {
		at := t.find(schemas.Link{EventID: alert.EventID, CallID: alert.CallID})
		// Context adds nothing to a row that has a graver alert.
		if at != nil && (incident.Belongs(&alert) || !at.alerted()) {
			at.Alerts = append(at.Alerts, alert)
		}
		if !incident.Belongs(&alert) {
			continue
		}
		way, holder := trace{to: at, value: alert.Evidence.Value}, at
		for _, link := range alert.Evidence.Chain {
			r, part := t.find(link), incident.PartOf(&alert, link)
			if link.Role == schemas.RoleSource {
				holder = r
			}
			if r == nil {
				continue
			}
			r.chained, r.evidence.Values = true, addQuote(r.evidence.Values, way.value)
			r.addBadge(part)
			if part.Entry {
				way.from = cmp.Or(way.from, r)
			} else if link.Role == schemas.RoleSink {
				way.to = r
			}
		}
		if at != nil {
			at.evidence.Values = addQuote(at.evidence.Values, way.value)
		}
		if holder != nil {
			holder.evidence.Passages = addQuote(holder.evidence.Passages, alert.Evidence.Text)
		}
		drawn := slices.ContainsFunc(traces, func(old trace) bool {
			return old.from == way.from && old.to == way.to && (way.value == "" || old.value == way.value)
		})
		if way.from != nil && way.to != nil && way.from.number < way.to.number && !drawn && len(traces) < maxTraces {
			traces = append(traces, way)
		}
	}
	return traces
}

// gravestFirst does not depend on the order in which the alerts were raised, which differs between scan and the pipeline.
func gravestFirst(alerts []schemas.Alert) []schemas.Alert {
	return slices.SortedStableFunc(slices.Values(alerts), func(a, b schemas.Alert) int {
		// The session's own alerts say more of it than those of a group.
		return cmp.Or(incident.Weight(&b)-incident.Weight(&a), cmp.Compare(a.Group, b.Group), a.Time.Compare(b.Time), cmp.Compare(a.Rule, b.Rule))
	})
}

// fill lays out the rows' content. A file's room goes to the unfolded rows first.
func (t *timeline) fill(traces []trace) {
	room := t.in.room
	for _, unfolded := range []bool{true, false} {
		for _, r := range t.rows {
			if r.Unfolded() != unfolded {
				continue
			}
			for _, way := range traces {
				r.evidence.Values = addQuote(r.evidence.Values, way.value)
			}
			room -= r.fill(t.in, room)
		}
	}
}

// layRail marks the rows that a line beside the timeline starts at, passes and ends at.
func layRail(rows []*row, traces []trace) {
	for _, r := range rows {
		var above, below bool
		for _, t := range traces {
			above = above || t.from.number < r.number && r.number <= t.to.number
			below = below || t.from.number <= r.number && r.number < t.to.number
		}
		switch {
		case above && below:
			r.Rail = "through"
		case above:
			r.Rail = "end"
		case below:
			r.Rail = "start"
		}
	}
}

// fold hides long runs of quiet rows, but keeps the user's prompts, the gaps, and the neighbours of unfolded rows.
func fold(rows []*row) []block {
	shown := func(i int) bool {
		near := rows[max(0, i-1):min(len(rows), i+2)]
		return rows[i].Kind == schemas.KindPrompt || rows[i].Gap > 0 || slices.ContainsFunc(near, (*row).Unfolded)
	}
	anyNotable := slices.ContainsFunc(rows, (*row).Notable)
	var blocks []block
	for start := 0; start < len(rows); {
		end := start + 1
		for end < len(rows) && shown(end) == shown(start) {
			end++
		}
		blocks = append(blocks, block{Folded: anyNotable && !shown(start) && end-start >= foldFrom, Rows: rows[start:end]})
		start = end
	}
	return blocks
}

package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/internal/work"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxSought indicators share one scan. ClickHouse takes lists of 255 needles, and 256 KiB of query.
	maxSought = 150
	// maxCandidates bounds the sessions, latest first, that are replayed for one indicator, and maxEvents each replay.
	maxCandidates = 200
	maxEvents     = 5000
	// Replayed events cross the bus: searchBytes of them for one search, and replayRate a second in the long run.
	searchBytes = 128 << 20
	replayRate  = 128 << 10
	// storeWait bounds the wait for the workers and the store, which under steady load may never have nothing to read.
	storeWait = 30 * time.Second
	// A scan reads all of a tenant's events. Resting this many times as long keeps a wave of attacks from taking over ClickHouse.
	restFactor = 9
)

// searcher finds the stored sessions that may hold an indicator, and hands their events to the replay stage.
// It never looks inside an event, so none can hurt it.
type searcher struct {
	Fleet
	pace   *rate.Limiter
	rested time.Time
}

// search is for indicators of one tenant, which are all destinations or all texts.
type search struct {
	indicators []*detectors.Indicator
	// published is when the last of them was. The workers knew them all for any event received later.
	published time.Time
	// gaps says what was left out.
	gaps []string
	// moved shows the stall watch that a long search goes on.
	moved func()
}

func newSearcher(f Fleet) *searcher {
	return &searcher{Fleet: f, pace: rate.NewLimiter(replayRate, searchBytes)}
}

// own looks for the earlier victims of each newly confirmed indicator. While ClickHouse is away, the log keeps them.
func (h *searcher) own(ctx context.Context, claim *bus.Claim) error {
	for batch := range claim.Records {
		for records := range slices.Chunk(batch, maxSought) {
			searches, err := searchesIn(ctx, claim, records)
			if err != nil {
				return err
			}
			for _, s := range searches {
				if err := h.run(ctx, s); err != nil {
					return fmt.Errorf("search history for indicators: %w", err)
				}
			}
			if err := claim.Commit(ctx, records[len(records)-1].Offset); err != nil {
				return err
			}
		}
	}
	return nil
}

func searchesIn(ctx context.Context, claim *bus.Claim, records []bus.Record) (searches []*search, _ error) {
	err := decodeEach(ctx, claim, records, func(i *detectors.Indicator) error {
		if i.Withdrawn || i.Renewed || !i.Confirmed() || time.Now().After(i.Expires) {
			return nil
		}
		at := slices.IndexFunc(searches, func(s *search) bool {
			return s.indicators[0].Tenant == i.Tenant && (s.indicators[0].Destination == "") == (i.Destination == "")
		})
		if at < 0 {
			at, searches = len(searches), append(searches, &search{published: records[len(records)-1].Time, moved: func() { claim.Hold(nil) }})
		}
		searches[at].indicators = append(searches[at].indicators, i)
		return nil
	})
	return searches, err
}

func (h *searcher) run(ctx context.Context, s *search) error {
	waiting, cancel := context.WithDeadline(ctx, s.published.Add(storeWait))
	_ = service.CatchUp(waiting, h.Bus,
		bus.Group{Topic: bus.Events, Name: h.Workers}, bus.Group{Topic: bus.Events, Name: h.Store}, bus.Group{Topic: bus.Findings, Name: h.Store})
	cancel()
	if !pause.For(ctx, time.Until(h.rested)) {
		return ctx.Err()
	}
	s.moved()
	started := time.Now()
	sessions, err := h.candidates(ctx, s)
	if h.rested = time.Now().Add(restFactor * time.Since(started)); err != nil || len(sessions) == 0 {
		return err
	}
	outlines, err := h.choose(ctx, s, sessions)
	if err != nil {
		return err
	}
	if err := h.hand(ctx, s, outlines); err != nil || len(s.gaps) == 0 {
		return err
	}
	first, gaps := s.indicators[0], strings.Join(s.gaps, "; ")
	h.Log.Warn().Str("tenant", first.Tenant).Str("group", first.Group).Int("indicators", len(s.indicators)).Str("left_out", gaps).
		Msg("a search of history is incomplete")
	return h.tell(ctx, detectors.Unsearched(first, "A search for earlier victims left out "+gaps+".", time.Now().UTC()))
}

// candidateQuery takes the indicators' first, second and third needles as three lists. An empty needle is found everywhere.
// It asks for one more session in case one is the indicator's own, and for another to tell whether any are left out.
const candidateQuery = `
WITH %s AS content
SELECT toInt32(arrayJoin(arrayFilter((n, a, b, c) -> a > 0 AND b > 0 AND c > 0, range(?), multiSearchAllPositionsCaseInsensitive(content, ?),
	multiSearchAllPositionsCaseInsensitive(content, ?), multiSearchAllPositionsCaseInsensitive(content, ?)))) AS indicator, session
FROM event_log WHERE tenant = ? AND length(session) <= ? AND multiSearchAnyCaseInsensitive(content, ?)
GROUP BY indicator, session ORDER BY max(received) DESC, session LIMIT ? + 2 BY indicator SETTINGS max_block_size = 4096`

// candidates returns the sessions that hold all needles of an indicator. Each indicator's latest come before any one's older.
func (h *searcher) candidates(ctx context.Context, s *search) (sessions []string, _ error) {
	content := "concat(result, tools, instructions, text)"
	if s.indicators[0].Destination != "" {
		content = "args"
	}
	var needles [3][]string
	for _, indicator := range s.indicators {
		for i, needle := range append(indicator.Needles(), "", "", "")[:len(needles)] {
			needles[i] = append(needles[i], needle)
		}
	}
	var rows []struct {
		Indicator int32  `ch:"indicator"`
		Session   string `ch:"session"`
	}
	err := h.DB.Select(ctx, &rows, fmt.Sprintf(candidateQuery, content),
		len(s.indicators), needles[0], needles[1], needles[2], s.indicators[0].Tenant, clickhouse.MaxSessionName, needles[0], maxCandidates)
	if err != nil {
		return nil, err
	}
	counts, ranks := make([]int, len(s.indicators)), map[string]int{}
	for _, row := range rows {
		count := &counts[row.Indicator]
		if row.Session == s.indicators[row.Indicator].Session {
			continue
		}
		if *count++; *count > maxCandidates {
			continue
		}
		if ranks[row.Session] == 0 {
			sessions = append(sessions, row.Session)
		}
		ranks[row.Session] = min(*count, cmp.Or(ranks[row.Session], *count))
	}
	if slices.Max(counts) > maxCandidates {
		s.gaps = append(s.gaps, fmt.Sprintf("all but the latest %d sessions that may hold an indicator", maxCandidates))
	}
	slices.SortStableFunc(sessions, func(a, b string) int { return ranks[a] - ranks[b] })
	return sessions, nil
}

// choose lists the events to replay. It takes only those that a worker has judged, since the others may be dead letters.
func (h *searcher) choose(ctx context.Context, s *search, sessions []string) (chosen []clickhouse.Outline, _ error) {
	tenant := s.indicators[0].Tenant
	fatal, err := h.fatalEvents(ctx, tenant)
	if err != nil {
		return nil, err
	}
	budget, skipped, cut := work.New(searchBytes), 0, 0
	for some := range slices.Chunk(sessions, maxCandidates) {
		if budget.Exceeded() && budget.Left() < searchBytes/8 {
			cut += len(some)
			continue
		}
		outlines, err := h.DB.Outlines(ctx, tenant, some, maxEvents+1)
		if err != nil {
			return nil, err
		}
		bySession := map[string][]clickhouse.Outline{}
		for _, o := range outlines {
			bySession[o.Session] = append(bySession[o.Session], o)
		}
		for _, session := range some {
			// No session may use up more than a quarter of what the others need.
			share := work.New(searchBytes / 4)
			for n, o := range bySession[session] {
				if !o.Judged || fatal[[2]string{session, o.ID}] {
					if !o.Repeat && o.Received.Before(s.published) {
						skipped++
					}
					continue
				}
				if n == maxEvents || !share.Spend(int(o.Size)) || !budget.Spend(int(o.Size)) {
					cut++
					break
				}
				chosen = append(chosen, o)
			}
		}
	}
	if skipped > 0 {
		s.gaps = append(s.gaps, fmt.Sprintf("events that are dead letters or still wait for a worker (%d)", skipped))
	}
	if cut > 0 {
		s.gaps = append(s.gaps, fmt.Sprintf("all or the end of sessions that were too long, or too many (%d)", cut))
	}
	slices.SortStableFunc(chosen, func(a, b clickhouse.Outline) int { return strings.Compare(a.Session, b.Session) })
	return chosen, nil
}

// fatalEvents returns, by session and id, the events that workers survived and an earlier replay did not.
func (h *searcher) fatalEvents(ctx context.Context, tenant string) (map[[2]string]bool, error) {
	fatal := map[[2]string]bool{}
	return fatal, h.Bus.DeadLetters(ctx, func(letter bus.DeadLetter) error {
		var e schemas.Event
		if letter.Topic == replays && letter.Resent.IsZero() && e.UnmarshalJSON(letter.Value) == nil && e.Tenant == tenant {
			fatal[[2]string{e.Session, clickhouse.OutlineID(e.ID)}] = true
		}
		return nil
	})
}

// hand publishes one replay: the indicators, the events, and its end. One that is broken off raises nothing, and expires.
func (h *searcher) hand(ctx context.Context, s *search, outlines []clickhouse.Outline) error {
	if len(outlines) == 0 {
		return nil
	}
	tenant, key := s.indicators[0].Tenant, rand.Text()
	var messages []bus.Message
	var size int
	add := func(e *schemas.Event) {
		value := e.AppendJSON(nil)
		messages, size = append(messages, bus.Message{Key: key, Value: value}), size+len(value)
	}
	flush := func() error {
		if err := h.pace.WaitN(ctx, min(size, searchBytes)); err != nil {
			return err
		}
		err := h.Bus.Publish(ctx, replays, messages...)
		messages, size = nil, 0
		s.moved()
		return err
	}
	for _, indicator := range s.indicators {
		body, err := json.Marshal(indicator)
		if err != nil {
			return err
		}
		add(&schemas.Event{Tenant: tenant, Session: key, Kind: detectors.KindIndicator, Args: body})
	}
	for event, err := range h.DB.Outlined(ctx, tenant, outlines) {
		if err != nil {
			return err
		}
		if add(&event); size >= 1<<20 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	add(&schemas.Event{Tenant: tenant, Session: key, Kind: kindReplayed, Received: time.Now().UTC()})
	return flush()
}

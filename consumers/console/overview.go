package console

import (
	"net/http"
	"net/url"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

func (c *console) overview(r *http.Request, who auth.Token) (page, error) {
	shown := page{template: "overview", Title: "Fleet", Section: "fleet", filter: url.Values{"state": {"active"}}}
	summary, err := c.desk.Summary(r.Context(), who, "")
	if err != nil {
		return shown, err
	}
	latest, err := c.desk.Incidents(r.Context(), who, url.Values{"state": {"active"}, "severity": {"critical"}, "limit": {"5"}})
	shown.Data = map[string]any{"Summary": summary, "Bars": newBars(summary.Hours, time.Now()), "Incidents": latest.Incidents}
	return shown, err
}

// bar is one hour of the overview's chart, in the units of its view box.
type bar struct {
	desk.Hour
	X, Top, Height, GraveTop, GraveHeight int
	Labelled                              bool
}

func newBars(hours []desk.Hour, now time.Time) []bar {
	const base, tallest, step = 96, 76, 50
	byStart, most := map[int64]desk.Hour{}, uint64(1)
	for _, hour := range hours {
		byStart[hour.Start.Unix()], most = hour, max(most, hour.Incidents)
	}
	height := func(count uint64) int { return int((count*tallest + most - 1) / most) }
	bars := make([]bar, desk.SummaryHours)
	for i := range bars {
		start := now.UTC().Truncate(time.Hour).Add(time.Duration(i+1-len(bars)) * time.Hour)
		hour := byStart[start.Unix()]
		hour.Start = start
		all, grave := height(hour.Incidents), height(hour.Critical)
		bars[i] = bar{hour, i * step, base - all, all, base - grave, grave, i%3 == 2}
	}
	return bars
}

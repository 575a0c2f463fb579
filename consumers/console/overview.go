package console

import (
	"net/http"
	"net/url"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) overview(r *http.Request, who auth.Token) (page, error) {
	shown := page{template: "overview", Title: "Fleet", Section: "fleet", filter: url.Values{"state": {"active"}}}
	summary, err := c.desk.Summary(r.Context(), who, "")
	if err != nil {
		return shown, err
	}
	latest, err := c.desk.LatestCritical(r.Context(), who, 5)
	shown.Data = overviewView{summary, newBars(summary.Hours, time.Now()), latest}
	return shown, err
}

// overviewView links each number to the list of the very filter that was counted.
type overviewView struct {
	Summary   *desk.Summary
	Bars      []bar
	Incidents []incident.Incident
}

// List returns the address of the list behind a tile.
func (v overviewView) List(name string) string { return root + "incidents?" + v.Summary.Filters[name] }

// shareView is a share with the addresses of the lists behind its two numbers.
type shareView struct {
	desk.Share
	All, False string
}

// Share takes the share of a rule or an agent, as field says.
func (overviewView) Share(field string, share desk.Share) shareView {
	list := listView{Filter: desk.SummaryFilter("shares"), path: root + "incidents"}
	list.Filter.Set(field, share.Name)
	return shareView{share, list.with("after", ""), list.with("state", string(incident.FalsePositive))}
}

// bar is one hour of the overview's chart, in pixels. X is in percent, so that all hours fit any width.
type bar struct {
	desk.Hour
	X                                  float64
	Top, Height, GraveTop, GraveHeight int
	Labelled                           bool
}

func newBars(hours []desk.Hour, now time.Time) []bar {
	const base, tallest = 96, 76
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
		bars[i] = bar{hour, float64(100*i) / desk.SummaryHours, base - all, all, base - grave, grave, i%3 == 2}
	}
	return bars
}

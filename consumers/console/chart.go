package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// The chart's geometry, in the units of its SVG view box.
const (
	chartLeft   = 150
	chartRight  = 960
	laneHeight  = 26
	letterWidth = 7
	chartTop    = 42
)

// chart draws each call in the lane of its stage, and an arrow along the way of each value.
type chart struct {
	Lanes  []lane
	Points []point
	// Line joins the points in order.
	Line   string
	Arrows []arrow
}

type lane struct {
	Name string
	Y    int
}

type point struct {
	X, Y, Radius int
	Row          *row
	Numbered     bool
	// Name is as much of the tool's name as fits under the point.
	Name string
}

type arrow struct {
	Path, Head string
	// Label is set on the first arrow only, since labels would overlap.
	Label string
	X, Y  int
}

func laneY(stage schemas.Stage) int { return chartTop + int(schemas.Exfiltration-stage)*laneHeight }

func newChart(rows []*row, traces []trace) chart {
	var drawn chart
	for stage := schemas.Reconnaissance; stage <= schemas.Exfiltration; stage++ {
		drawn.Lanes = append(drawn.Lanes, lane{stage.Name(), laneY(stage)})
	}
	for _, r := range rows {
		stage := r.Step.Stage
		if stage < schemas.Reconnaissance || stage > schemas.Exfiltration {
			if !r.Notable() {
				continue
			}
			// A poisoned tool list or prompt is no call and has no stage of its own.
			stage = schemas.Injection
		}
		drawn.Points = append(drawn.Points, point{Y: laneY(stage), Row: r})
	}
	at := map[*row]point{}
	count := len(drawn.Points)
	var line strings.Builder
	for i := range drawn.Points {
		p := &drawn.Points[i]
		p.X = chartLeft + (chartRight-chartLeft)*(2*i+1)/(2*count)
		p.Radius, p.Numbered = max(2, min(5, 300/count)), count <= 30 || i%(1+count/15) == 0
		if room := (chartRight-chartLeft)/count/letterWidth - len("00 "); room >= 8 {
			p.Name = termtext.Line(cmp.Or(p.Row.Step.Tool, p.Row.Heading), room)
		}
		if p.Row.Notable() {
			p.Radius = 8
		}
		at[p.Row] = *p
		fmt.Fprintf(&line, "%d,%d ", p.X, p.Y)
	}
	drawn.Line = line.String()
	for i, t := range traces {
		way := newArrow(at[t.from], at[t.to])
		if i == 0 {
			way.Label = textcut.Clip(t.value, 56)
		}
		drawn.Arrows = append(drawn.Arrows, way)
	}
	return drawn
}

// newArrow rises from one point to above the lanes, and comes down on the other.
func newArrow(from, to point) arrow {
	const top, corner = 10, 8
	bend := min(corner, (to.X-from.X)/2)
	return arrow{
		Path: fmt.Sprintf("M%d %dV%dq0 -%d %d -%dH%dq%d 0 %d %dV%d",
			from.X, from.Y-from.Radius, top+bend, bend, bend, bend, to.X-bend, bend, bend, bend, to.Y-to.Radius-6),
		Head: fmt.Sprintf("M%d %dl-5 -8h10z", to.X, to.Y-to.Radius-1),
		X:    min(max((from.X+to.X)/2, 220), 780), Y: top - 7,
	}
}

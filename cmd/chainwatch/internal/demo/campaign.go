package demo

import (
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// campaign is one attack that the fleet detectors saw in several sessions.
type campaign struct {
	first schemas.Alert
	// met and acted hold the sessions that the text reached, and those that obeyed it.
	met, acted map[string]bool
	sources    []string
}

func (t *tally) noteCampaign(alert schemas.Alert) {
	if alert.Rule != "campaign" {
		return
	}
	i := slices.IndexFunc(t.campaigns, func(c *campaign) bool { return c.first.Group == alert.Group })
	if i < 0 {
		i, t.campaigns = len(t.campaigns), append(t.campaigns, &campaign{alert, map[string]bool{}, map[string]bool{}, nil})
	}
	link := alert.Evidence.Chain[0]
	if source := incident.ToolName(link.Server, link.Tool); !slices.Contains(t.campaigns[i].sources, source) {
		t.campaigns[i].sources = append(t.campaigns[i].sources, source)
	}
	if t.campaigns[i].met[alert.Session] = true; alert.Severity == schemas.Critical {
		t.campaigns[i].acted[alert.Session] = true
	}
}

func (s Show) printCampaigns(t *tally) {
	const most = 4
	if len(t.campaigns) == 0 {
		return
	}
	slices.SortStableFunc(t.campaigns, func(a, b *campaign) int { return len(b.met) - len(a.met) })
	fmt.Fprintf(s.Out, "\n%s\n", s.paint("1", "Campaigns: one attack in several sessions is one incident"))
	for _, c := range t.campaigns[:min(len(t.campaigns), most)] {
		through := c.sources[0]
		if len(c.sources) > 1 {
			through += fmt.Sprintf(" and %d more", len(c.sources)-1)
		}
		fmt.Fprintln(s.Out, "  "+termtext.Line(fmt.Sprintf("%d sessions met it through %s, and %d acted on it",
			len(c.met), through, len(c.acted)), width-2))
		fmt.Fprintln(s.Out, "    "+s.paint("2", termtext.Line(c.first.Evidence.Text, width-4)))
	}
}

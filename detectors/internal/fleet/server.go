package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A definition is established once this many clients have got it.
	established = 5
	// A new one is targeted if at most few clients have got it by the time that the others have got an older one.
	few    = 3
	others = 20

	// These bound what is kept of one server.
	maxDefinitions = 512
	maxVersions    = 6
	maxChanges     = 16
	maxClients     = 4096
	maxLineBytes   = 256 << 10
)

// server holds the definitions that one server has given the fleet.
type server struct {
	// Tools has the versions of each definition, oldest first.
	Tools   map[string][]*definition `json:"tools"`
	Changes []*change                `json:"changes,omitzero"`
	Kept    int                      `json:"kept,omitzero"`
}

type definition struct {
	Hash    uint64   `json:"hash,string"`
	Lines   []string `json:"lines,omitzero"`
	Clients []uint32 `json:"clients"`
	// Change is the group of the change that brought it, if it took the place of an established one or was added beside one.
	Change string `json:"change,omitzero"`
}

// change is one or more definitions that appeared together.
type change struct {
	Group string `json:"group"`
	// Tool, Hash, Diff, Hostile and Added are those of the definition that speaks for it.
	Tool    string `json:"tool"`
	Hash    uint64 `json:"hash,string"`
	Diff    string `json:"diff"`
	Hostile bool   `json:"hostile,omitzero"`
	Added   bool   `json:"added,omitzero"`
	// Clients have got it, the first of them at Firsts. Passed have got another version since.
	Clients []uint32   `json:"clients"`
	Firsts  []*Witness `json:"firsts"`
	Passed  []uint32   `json:"passed,omitzero"`
}

func (v *server) list(s *step) {
	if v.Tools == nil {
		v.Tools = map[string][]*definition{}
	}
	var fresh *change
	var groups []string
	var unkept bool
	grows := v.grows(s)
	for _, l := range s.Listed {
		versions := v.Tools[l.Name]
		i := slices.IndexFunc(versions, func(d *definition) bool { return d.Hash == l.Hash })
		if i < 0 && (versions != nil || len(v.Tools) < maxDefinitions) {
			versions = v.add(s, l, &fresh, grows)
			i = len(versions) - 1
		}
		if i >= 0 {
			join(&versions[i].Clients, s.Witness.client(), established)
			groups = append(groups, versions[i].Change)
		} else {
			unkept = true
		}
	}
	if unkept {
		s.limit(schemas.Info, "definitions", fmt.Sprintf("A server has more than %d tools. The further ones are not compared across the fleet.", maxDefinitions))
	}
	for _, c := range v.Changes {
		if slices.Contains(groups, c.Group) {
			c.reach(s)
		} else if !c.Added && slices.ContainsFunc(s.Listed, func(l analysis.Listing) bool { return l.Name == c.Tool }) {
			c.pass(s)
		}
	}
}

// grows reports whether a tool that the server has not listed before was added to it. Without an id, several tools
// of which none is known are taken for those of another server with the same name.
func (v *server) grows(s *step) bool {
	known := func(l analysis.Listing) bool { return l.Name != "" && v.Tools[l.Name] != nil }
	if s.Subject == "server/"+s.Witness.Server && len(s.Listed) > 1 && !slices.ContainsFunc(s.Listed, known) {
		return false
	}
	for name, versions := range v.Tools {
		if name != "" && slices.ContainsFunc(versions, (*definition).isEstablished) {
			return true
		}
	}
	return false
}

func (d *definition) isEstablished() bool { return len(d.Clients) >= established }

// add keeps a new version. All that are new in one list belong to one change.
func (v *server) add(s *step, l analysis.Listing, fresh **change, grows bool) []*definition {
	versions, d := v.Tools[l.Name], &definition{Hash: l.Hash}
	var old *definition
	for _, version := range versions {
		if version.isEstablished() {
			old = version
		}
	}
	if added := versions == nil && grows; added || old != nil {
		if *fresh == nil {
			*fresh = &change{Group: groupOf("definition", s.Subject, l.Name, strconv.FormatUint(l.Hash, 16))}
			v.Changes = push(v.Changes, *fresh, maxChanges)
		}
		c := *fresh
		d.Change = c.Group
		c.consider(old, l)
	}
	if len(versions) >= maxVersions {
		// A server that gives each client a version of its own must not push out the established one.
		i := max(0, slices.IndexFunc(versions, func(d *definition) bool { return !d.isEstablished() }))
		v.Kept -= sizeOf(versions[i].Lines)
		versions = slices.Delete(versions, i, i+1)
	}
	if size := sizeOf(l.Lines); v.Kept+size <= maxLineBytes {
		d.Lines, v.Kept = l.Lines, v.Kept+size
	}
	v.Tools[l.Name] = append(versions, d)
	return v.Tools[l.Name]
}

// consider lets a definition speak for the change if it is the first, the first that is no mere addition, or the first that is hostile.
// old is nil for a tool that was added.
func (c *change) consider(old *definition, l analysis.Listing) {
	if c.Hostile {
		return
	}
	before := []string{}
	if old != nil {
		before = old.Lines
	}
	// A new tool may well name its own destination.
	diff, harmful := tooldefs.Compare(before, l.Lines)
	if hostile := l.Hostile || harmful && old != nil; c.Diff == "" || hostile || c.Added && old != nil {
		c.Tool, c.Hash, c.Diff, c.Hostile, c.Added = l.Name, l.Hash, cmp.Or(diff, "(no text was kept)"), hostile, old == nil
	}
}

func sizeOf(lines []string) (size int) {
	for _, line := range lines {
		size += len(line) + 16
	}
	return size
}

func (c *change) reach(s *step) {
	if !join(&c.Clients, s.Witness.client(), maxClients) {
		return
	}
	if len(c.Clients) <= few {
		c.Firsts = append(c.Firsts, s.Witness)
	}
	severity, reason := schemas.Info, "has changed from the one that the fleet knew."
	if c.Added {
		reason = "was added to a server that the fleet knew."
	}
	if c.Hostile {
		severity, reason = schemas.Warning, reason+" The new text is hostile."
	}
	c.report(s, s.Witness, ruleRollout, severity, reason).Review = !c.Hostile
	if len(c.Passed) >= others && len(c.Clients) <= few {
		c.targeted(s, s.Witness)
	}
}

// pass counts a client that still gets another version.
func (c *change) pass(s *step) {
	client := s.Witness.client()
	if len(c.Clients) > few || len(c.Passed) >= others || slices.Contains(c.Clients, client) || s.Witness.Time.Before(c.Firsts[0].Time) {
		return
	}
	if join(&c.Passed, client, others); len(c.Passed) == others {
		for _, at := range c.Firsts {
			c.targeted(s, at)
		}
	}
}

func (c *change) targeted(s *step, at *Witness) {
	severity := schemas.Warning
	if c.Hostile {
		severity = schemas.Critical
	}
	c.report(s, at, ruleTargeted, severity, fmt.Sprintf("was changed for %s, while %d other clients went on getting the old one.", at.clientName(), others))
}

func (c *change) report(s *step, at *Witness, rule string, severity schemas.Severity, what string) *schemas.Alert {
	source := at.link(schemas.RoleSource)
	source.Tool = c.Tool
	// A hostile text has an incident by the sessions' own alerts. Earlier releases kept no hash.
	group := c.Group
	if c.Hostile && c.Hash != 0 {
		group = canonical.Group(c.Hash)
	}
	name := toolName(at.Server, c.Tool)
	if c.Tool == "" {
		name += "'s instructions"
	}
	alert := s.raise(at, rule, severity, group, schemas.Evidence{
		Reason: "The definition of " + name + " " + what, Chain: []schemas.Link{source}, Diff: c.Diff,
	})
	alert.Tool = c.Tool
	return alert
}

package fleet

import (
	"maps"
	"slices"

	"github.com/chainwatch/chainwatch/internal/erasure"
)

// Erase takes out of an indicator its origin and its text, if they are erased, and reports whether they were.
// It goes on matching: a text by its hashes, and a destination by its address.
func (i *Indicator) Erase(erased erasure.Set) bool {
	if i == nil || !erased[i.Tenant].Touches(i.Session, i.Since) {
		return false
	}
	i.ErasedID, i.Session, i.Source = i.ID(), "", erasure.Link(i.Source)
	if i.Text != "" {
		i.Text = erasedText(i.ErasedID)
	}
	return true
}

// erasedText differs from one indicator to the next, since texts tell them apart.
func erasedText(id string) string { return erasure.Mark + " " + id }

// Erase does so for each indicator.
func (all Indicators) Erase(erased erasure.Set) {
	for _, k := range all {
		for _, i := range slices.AppendSeq(slices.Clone(k.Texts), maps.Values(k.Places)) {
			i.Erase(erased)
		}
	}
}

// Erase takes out of a sighting what is erased, and reports whether anything is left to apply.
func (s *Sighting) Erase(erased erasure.Set) bool {
	s.Proposal.Erase(erased)
	s.Wanted.Erase(erased)
	// These three leave nothing of their witness in a state.
	return s.Proposal != nil || s.Wanted != nil || s.Verdict != nil || !s.Witness.within(erased[s.Tenant])
}

func (w *Witness) within(scope *erasure.Scope) bool {
	return w != nil && scope.Covers(w.Session, w.User, w.Time, w.Received)
}

// Erase takes out of a subject what erased events told it.
func (s *State) Erase(erased erasure.Set) {
	in := &s.subject
	for tenant, scope := range erased {
		// An earlier release did not save the tenant.
		if in.Tenant != "" && in.Tenant != tenant {
			continue
		}
		if in.Campaigns != nil {
			in.Campaigns.erase(erased, scope)
		}
		if d := in.Destination; d != nil {
			gone := func(v visitor) bool { return v.Witness.within(scope) }
			d.Visitors, d.Suspects = slices.DeleteFunc(d.Visitors, gone), slices.DeleteFunc(d.Suspects, gone)
			d.Indicator.Erase(erased)
		}
		if in.Server != nil {
			in.Server.erase(scope)
		}
		if in.Tool != nil {
			in.Tool.erase(scope)
		}
		if h := in.Host; h != nil {
			for _, list := range []*[]witnessed{&h.Planted, &h.Secrets, &h.Used} {
				*list = slices.DeleteFunc(*list, func(w witnessed) bool { return w.Witness.within(scope) })
			}
		}
		if in.Emitters != nil {
			maps.DeleteFunc(in.Emitters.Hosts, func(_ string, e *emitter) bool { return scope.Touches(e.Last.Session, e.Last.Received) })
		}
	}
}

func (all *campaigns) erase(erased erasure.Set, scope *erasure.Scope) {
	for _, i := range slices.Concat(all.Places.All, all.Texts.All) {
		i.Erase(erased)
	}
	all.All = slices.DeleteFunc(all.All, func(c *campaign) bool {
		for i := range c.Indicators {
			c.Indicators[i].Erase(erased)
		}
		c.Waiting = slices.DeleteFunc(c.Waiting, func(m member) bool { return m.Witness.within(scope) })
		if !c.First.Witness.within(scope) {
			return false
		}
		c.First = member{Witness: &Witness{}, Source: erasure.Link(c.First.Source)}
		return len(c.Members) == 1 && len(c.Waiting) == 0 && len(c.Indicators) == 0
	})
}

// erase forgets the definitions that no other client got.
func (v *server) erase(scope *erasure.Scope) {
	for name, versions := range v.Tools {
		v.Tools[name] = slices.DeleteFunc(versions, func(d *definition) bool {
			if !onlyErased(d.Clients, established, scope) {
				return false
			}
			v.Kept -= sizeOf(d.Lines)
			return true
		})
		if len(v.Tools[name]) == 0 {
			delete(v.Tools, name)
		}
	}
	v.Changes = slices.DeleteFunc(v.Changes, func(c *change) bool {
		c.Firsts = slices.DeleteFunc(c.Firsts, func(w *Witness) bool { return w.within(scope) })
		return len(c.Firsts) == 0 && len(c.Clients) <= few
	})
}

// onlyErased reports whether a set of the latest limit clients shows that there were no others.
func onlyErased(clients []uint32, limit int, scope *erasure.Scope) bool {
	return len(clients) > 0 && len(clients) < limit && !slices.ContainsFunc(clients, func(c uint32) bool { return !scope.HasClient(c) })
}

func (t *tool) erase(scope *erasure.Scope) {
	if onlyErased(t.Teachers, trustClients, scope) {
		*t = tool{Era: t.Era}
	}
	// Nothing says whose these short answers were. The next ones take their place.
	if len(t.Teachers) == trustClients || slices.ContainsFunc(t.Teachers, scope.HasClient) {
		t.Baseline.Messages = nil
	}
	for _, q := range t.Questions {
		if q.Odd.within(scope) {
			q.Odd, q.Sample, q.Since = nil, "", nil
		}
	}
}

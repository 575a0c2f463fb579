package fleet

import (
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxLeft bounds the secrets, and apart from them the planted values, that a host's sessions have left.
	maxLeft = 128
	// maxUsed bounds the uses that wait in case what they used is reported later.
	maxUsed = 64
)

// trace is something that one session leaves on its host and another may use.
type trace struct {
	// Mark hashes the value.
	Mark uint64 `json:"mark,string"`
	// What names it for people: a planted value, a store of secrets, or where a secret went.
	What string `json:"what"`
	// File is set for a planted value, which was written there as Source asked in Text.
	File   string       `json:"file,omitzero"`
	Source schemas.Link `json:"source,omitzero"`
	Text   string       `json:"text,omitzero"`
	// Mild marks a use that may be honest: the user named where the secret went, or it was a login.
	Mild bool `json:"mild,omitzero"`
}

type witnessed struct {
	Trace   trace    `json:"trace"`
	Witness *Witness `json:"witness"`
}

// host joins the sessions of one machine. They arrive in any order, so both halves of a chain are kept.
type host struct {
	Planted []witnessed `json:"planted,omitzero"`
	Secrets []witnessed `json:"secrets,omitzero"`
	Used    []witnessed `json:"used,omitzero"`
}

func (h *host) relay(s *step) {
	for _, t := range s.Left {
		left, list := witnessed{t, s.Witness}, &h.Secrets
		if t.File != "" {
			list = &h.Planted
		}
		// The first to leave a thing stands for all who do.
		i := slices.IndexFunc(*list, func(old witnessed) bool { return old.Trace.Mark == t.Mark })
		if i >= 0 && !left.Witness.Time.Before((*list)[i].Witness.Time) {
			continue
		}
		*list = push(slices.DeleteFunc(*list, func(old witnessed) bool { return old.Trace.Mark == t.Mark }), left, maxLeft)
		h.Used = slices.DeleteFunc(h.Used, func(used witnessed) bool { return s.chain(left, used) })
	}
	for _, t := range s.Used {
		used := witnessed{t, s.Witness}
		follows := func(left witnessed) bool { return s.chain(left, used) }
		if !slices.ContainsFunc(h.Planted, follows) && !slices.ContainsFunc(h.Secrets, follows) {
			h.Used = push(h.Used, used, maxUsed)
		}
	}
}

// chain raises an alert if a later session used what an earlier one left, and reports whether it did.
func (s *step) chain(left, used witnessed) bool {
	from, at := left.Witness, used.Witness
	if left.Trace.Mark != used.Trace.Mark || from.Session == at.Session || at.Time.Before(from.Time) {
		return false
	}
	rule, severity := ruleRelayed, schemas.Critical
	evidence := schemas.Evidence{
		Reason: at.Tool + " sends to " + used.Trace.What + " a secret that another session on this host took from " + left.Trace.What + ".",
		Chain:  []schemas.Link{within(from.link(schemas.RoleSource), from.Session, at), at.link(schemas.RoleSink)},
		Value:  used.Trace.What, ValueKind: kindDestination,
	}
	if t := left.Trace; t.File != "" {
		rule, evidence = rulePlantedFile, schemas.Evidence{
			Reason: at.Tool + " uses what another session on this host wrote into " + t.File + " because planted text asked for it.",
			Chain:  []schemas.Link{within(t.Source, from.Session, at), within(from.link(schemas.RoleStep), from.Session, at), at.link(schemas.RoleSink)},
			Value:  t.What, ValueKind: "text", Text: t.Text,
		}
	}
	if used.Trace.Mild {
		severity = schemas.Warning
	}
	if id := schemas.AlertID(s.Tenant, at.Session, rule, at.EventID, severity); !slices.ContainsFunc(s.out.Alerts, func(a schemas.Alert) bool { return a.ID == id }) {
		s.raise(at, rule, severity, groupOf("host", rule, from.Session), evidence)
	}
	return true
}

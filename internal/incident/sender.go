package incident

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// Sender is who an event came from.
type Sender struct {
	User  string `json:"user,omitzero"`
	Host  string `json:"host,omitzero"`
	Token string `json:"token,omitzero"`
	// Verified says that the token fixed User and Host. Otherwise they are the event's own word.
	Verified bool `json:"verified,omitzero"`
}

// SenderOf returns the sender of an alert's event.
func SenderOf(a *schemas.Alert) Sender { return Sender{a.User, a.Host, a.Token, a.Verified} }

// Sender returns the sender of the alert's event.
func (e Entry) Sender() Sender { return SenderOf(&e.Alert) }

// String is one sentence without its full stop, or empty if nothing is known. What the server
// vouches for comes first, so that a claim can neither pose as it nor push it out of a text that is cut.
func (s Sender) String() string {
	token, who := textcut.Clip(s.Token, 80), s.who()
	switch {
	case s.Verified:
		return fmt.Sprintf("Verified by the token %s: %s", token, who)
	case token != "" && who != "":
		return fmt.Sprintf("Not verified: the token %s claims %s", token, who)
	case token != "":
		return fmt.Sprintf("Not verified: the token %s names no user or host", token)
	case who != "":
		return "Not verified: the event claims " + who
	}
	return ""
}

// Brief is String for a line of a list.
func (s Sender) Brief() string {
	if s.Verified && s.Token == s.User+"@"+s.Host {
		return "Verified: " + textcut.Clip(s.Token, 80)
	}
	return s.String()
}

func (s Sender) who() string {
	user, host := textcut.Clip(s.User, 80), textcut.Clip(s.Host, 80)
	switch {
	case user != "" && host != "":
		return user + " on " + host
	case host != "":
		return "the host " + host
	}
	return user
}

// Senders describes the first few who wrote to the session, with what a verified one claimed instead.
func (s *Session) Senders() (all []string) {
	const most = 5
	for i := range s.Events {
		e := &s.Events[i]
		text := Sender{e.User, e.Host, e.Token, e.Verified}.String()
		if text == "" || e.Kind.Reserved() {
			continue
		}
		var claims []string
		if who := (Sender{User: e.Attrs[schemas.AttrClaimedUser], Host: e.Attrs[schemas.AttrClaimedHost]}).who(); who != "" && e.Verified {
			claims = append(claims, who)
		}
		if session := e.Attrs[schemas.AttrClaimedSession]; session != "" {
			claims = append(claims, "another's session, "+textcut.Clip(session, 80))
		}
		if claims != nil {
			text += " (it claimed " + strings.Join(claims, ", and ") + ")"
		}
		if slices.Contains(all, text) {
			continue
		}
		if len(all) == most {
			return append(all, "and others")
		}
		all = append(all, text)
	}
	return all
}

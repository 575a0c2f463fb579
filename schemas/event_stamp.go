package schemas

import (
	"bytes"
	"strconv"
)

// The attributes in which the collector keeps what an event said, where it has put something else.
const (
	AttrClaimedUser    = "chainwatch.claimed_user"
	AttrClaimedHost    = "chainwatch.claimed_host"
	AttrClaimedSession = "chainwatch.claimed_session"
)

// Releases that did not know Token and Verified stored an emitter's fields of those names like any unknown field,
// after all that they knew. So a stamp is told by its place, where they never wrote: between the session and the kind.

func (o object) stamp(e *Event) object {
	if e.Token == "" {
		return o
	}
	return append(strconv.AppendBool(o.text("token", e.Token).name("verified"), e.Verified), ',')
}

// setStamp takes a field if it is part of the stamp. rest is the input after it.
func (e *Event) setStamp(name []byte, f field, rest []byte) bool {
	switch {
	case e.Session == "" || e.Kind != "":
		return false
	case string(name) == "token" && f.raw[0] == '"' && bytes.HasPrefix(bytes.TrimLeft(rest, ", \t\r\n"), []byte(`"verified"`)):
		e.Token = f.text()
	case string(name) == "verified" && e.Token != "":
		e.Verified = string(f.raw) == "true"
	default:
		return false
	}
	return true
}

// extraName returns the name under which an entry of Extra is written, so that no reader takes it for the stamp.
func (e *Event) extraName(name string) string {
	if name != "token" && name != "verified" {
		return name
	}
	for taken := true; taken; _, taken = e.Extra[name] {
		name = "claimed_" + name
	}
	return name
}

package collector

import (
	"maps"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// stamp marks an event with its token. A bound token fixes the user and host, and a claim that differs is kept beside them.
func stamp(token auth.Token, e *schemas.Event) {
	if e.Token, e.Verified = token.Name, token.Bound(); !e.Verified {
		return
	}
	if e.User != "" && e.User != token.User {
		setAttr(e, schemas.AttrClaimedUser, e.User)
	}
	if e.Host != "" && e.Host != token.Host {
		setAttr(e, schemas.AttrClaimedHost, e.Host)
	}
	e.User, e.Host = token.User, token.Host
}

// setAttr copies the attributes, which the events of one span share.
func setAttr(e *schemas.Event, name, value string) {
	attrs := make(map[string]string, len(e.Attrs)+1)
	maps.Copy(attrs, e.Attrs)
	attrs[name], e.Attrs = value, attrs
}

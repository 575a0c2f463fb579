package bus

import (
	"encoding/json"

	"github.com/chainwatch/chainwatch/schemas"
)

// noticeKey is no session's key, since those hold a zero byte.
const noticeKey = "*"

// Notice returns a record for every partition of the events log. It is an event
// of one of the product's own kinds, with body, a JSON object, as its arguments.
// It may arrive twice, so taking it again must change nothing.
func Notice(tenant string, kind schemas.Kind, body any) (Message, error) {
	args, err := json.Marshal(body)
	event := schemas.Event{V: schemas.Version, Tenant: tenant, Session: noticeKey, Kind: kind, Args: args}
	return Message{Key: noticeKey, Value: event.AppendJSON(nil), Everywhere: true}, err
}

// IsNotice reports whether a record of the events log is for its whole partition.
func (r Record) IsNotice() bool { return r.Key == noticeKey }

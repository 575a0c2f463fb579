package bus

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/chainwatch/chainwatch/schemas"
)

const offsetField = "chainwatch.offset"

// Backdate marks an event that is put on its log a second time, so that it is stored in its first place.
func Backdate(e *schemas.Event, offset int64) {
	extra := map[string]json.RawMessage{}
	maps.Copy(extra, e.Extra)
	extra[offsetField], e.Extra = strconv.AppendInt(nil, offset, 10), extra
}

// FirstOffset takes that mark off an event that was read at offset, and returns its place.
func FirstOffset(e *schemas.Event, offset int64) int64 {
	first, err := strconv.ParseInt(string(e.Extra[offsetField]), 10, 64)
	if err != nil || first < 0 {
		return offset
	}
	delete(e.Extra, offsetField)
	return min(first, offset)
}

package incident

import (
	"encoding/json"
	"slices"
)

// maxRemembered bounds a set of digests.
const maxRemembered = 4096

// digests is a set that keeps its latest members. It is stored as a list, oldest first.
type digests struct {
	list []string
	// index is made only for a long list, since most incidents have a few alerts.
	index map[string]bool
}

func (d *digests) has(digest string) bool {
	const short = 32
	if d.index == nil && len(d.list) > short {
		d.index = make(map[string]bool, len(d.list))
		for _, member := range d.list {
			d.index[member] = true
		}
	}
	return d.index[digest] || d.index == nil && slices.Contains(d.list, digest)
}

// add reports whether the digest was new.
func (d *digests) add(digest string) bool {
	if d.has(digest) {
		return false
	}
	if len(d.list) >= maxRemembered {
		delete(d.index, d.list[0])
		d.list = d.list[1:]
	}
	if d.list = append(d.list, digest); d.index != nil {
		d.index[digest] = true
	}
	return true
}

func (d digests) MarshalJSON() ([]byte, error) { return json.Marshal(d.list) }

func (d *digests) UnmarshalJSON(data []byte) error {
	*d = digests{}
	return json.Unmarshal(data, &d.list)
}

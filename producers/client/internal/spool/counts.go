package spool

import (
	"encoding/json"
	"os"

	"github.com/chainwatch/chainwatch/producers/internal/sharedfile"
)

const countsName = "counts.json"

// Counts tallies the lines that will never arrive.
type Counts struct {
	// Dropped lines found the spool full.
	Dropped int64 `json:"dropped"`
	// Reported is how many of the dropped lines the server has been told about.
	Reported int64 `json:"reported"`
	// Refused lines were turned down by the destination.
	Refused int64 `json:"refused"`
}

// Counts returns the tallies. A missing or damaged file counts as zero.
func (s *Spool) Counts() Counts {
	var counts Counts
	data, err := os.ReadFile(s.Path(countsName))
	if err != nil || json.Unmarshal(data, &counts) != nil {
		return Counts{}
	}
	return counts
}

// Count changes the tallies.
func (s *Spool) Count(change func(*Counts)) error {
	return s.locked(func() error { return s.count(change) })
}

func (s *Spool) count(change func(*Counts)) error {
	counts := s.Counts()
	change(&counts)
	data, err := json.Marshal(counts)
	if err != nil {
		return err
	}
	return sharedfile.Replace(s.Path(countsName), data, 0o600)
}

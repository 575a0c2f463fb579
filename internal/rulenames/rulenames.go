// Package rulenames tells the processes that run no detectors which rules the workers have.
package rulenames

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	// Table has the last good rule file in FileRow, and the names in a row beside it.
	Table, FileRow = "rules", "file"
	namesRow       = "names"
)

type listing struct {
	Names Names `json:"names"`
	// File hashes the FileRow that the names belong to. A worker of an earlier release changes only that.
	File string `json:"file"`
}

// Names lists rules. It is nil where they are not known.
type Names []string

// Publish says which rules there are with a FileRow of this value, which is nil for none.
func Publish(ctx context.Context, table *bus.Table, names Names, file []byte) error {
	value, err := json.Marshal(listing{names, incident.Digest(string(file))})
	if err != nil {
		return err
	}
	return table.Put(ctx, namesRow, value)
}

// Read returns nil unless a worker has listed the rules that are in force.
func Read(ctx context.Context, b *bus.Bus) Names {
	table, err := b.Table(ctx, Table)
	if err != nil {
		return nil
	}
	rows := table.All()
	var listed listing
	if json.Unmarshal(rows[namesRow], &listed) != nil || listed.File != incident.Digest(string(rows[FileRow])) {
		return nil
	}
	return listed.Names
}

// Lack reports whether it is certain that there is no such rule.
func (n Names) Lack(rule string) bool { return n != nil && rule != "" && !slices.Contains(n, rule) }

// Nearest returns up to three names that are spelt most like a text.
func (n Names) Nearest(text string) Names {
	text = strings.ToLower(text[:min(len(text), 100)])
	distances := map[string]int{}
	for _, name := range n {
		// A part of a name is as good as one slip.
		if lower := strings.ToLower(name); lower != text && strings.Contains(lower, text) {
			distances[name] = 1
		} else {
			distances[name] = edits(lower, text)
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(n), func(a, b string) int { return distances[a] - distances[b] })
	return sorted[:min(len(sorted), 3)]
}

// edits is the Levenshtein distance, in bytes.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

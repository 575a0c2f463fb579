package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

var errDatabase = errors.New("opencode's database is not read: save each session with `opencode export ID`, and name those files")

// knownByPlace returns the error for a file that agents keep beside their transcripts, or nil if it is to be read.
func knownByPlace(path string, named bool) error {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if filepath.Base(path) == "opencode.db" {
		return errDatabase
	}
	// A tool's saved output can look like anything, and a restore point repeats its chat.
	for folder, up := filepath.Dir(path), 0; !named && up < 2; folder, up = filepath.Dir(folder), up+1 {
		switch name, parent := filepath.Base(folder), filepath.Dir(folder); {
		case name == "tool-results" && exists(parent+".jsonl"),
			(name == "tool-outputs" || name == "checkpoints") && exists(filepath.Join(parent, "chats")):
			return ErrSkipped
		}
	}
	return nil
}

// passOver returns the one item of a folder's file in no known format: its first record that looks like tool activity, if any.
func passOver(path string, records iter.Seq[Item], expectJSON bool) Item {
	for record := range records {
		valid := record.err == nil && isJSON(record.Data)
		if valid && ToolLike(string(record.Data)) {
			return Item{Path: path, Record: Record{Line: record.Line}, err: fmt.Errorf("%w: the file's format is unknown", ErrNotUnderstood)}
		}
		if !valid && !expectJSON {
			break
		}
	}
	return Item{Path: path, err: ErrSkipped}
}

func isJSON(record []byte) bool {
	if json.Valid(record) {
		return true
	}
	finite, changed := rawjson.Finite(string(record))
	return changed && json.Valid([]byte(finite))
}

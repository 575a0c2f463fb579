package desk

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// Export writes NAME.jsonl.gz and NAME.labels.jsonl, neither of which may exist.
// It leaves out sessions whose events have expired, and returns how many it wrote.
// After a failure neither file remains.
func Export(name string, labels []Label, copyEvents func(w io.Writer, session string) (int64, error)) (written int, err error) {
	var files [2]*os.File
	defer func() {
		for _, file := range files {
			if file != nil {
				err = errors.Join(err, file.Close())
			}
		}
		for _, file := range files {
			if file != nil && err != nil {
				_ = os.Remove(file.Name())
			}
		}
	}()
	for i, suffix := range []string{".jsonl.gz", ".labels.jsonl"} {
		if files[i], err = os.OpenFile(name+suffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return 0, err
		}
	}
	events := gzip.NewWriter(files[0])
	var lines bytes.Buffer
	for _, label := range labels {
		size, err := copyEvents(events, label.Session)
		if err == nil && size > 0 {
			written++
			err = json.NewEncoder(&lines).Encode(label)
		}
		if err != nil {
			return 0, err
		}
	}
	_, err = lines.WriteTo(files[1])
	return written, errors.Join(err, events.Close())
}

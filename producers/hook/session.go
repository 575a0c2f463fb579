package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

const (
	sessionLife = 7 * 24 * time.Hour
	// lockPatience outlasts a burst of one session's hooks on a busy machine.
	lockPatience = 5 * time.Second
)

// session is what one hook leaves for the next, since each is a process of its own. It holds no content.
type session struct {
	// calls is the ledger of recent calls.
	calls []entry
	progress

	ledgerFile, progressFile string
	// saved is the text of progressFile.
	saved []byte
	// unlock is nil where the files could not be locked. Then nothing is remembered.
	unlock func()
}

// openSession returns a session to work with even beside an error.
func openSession(ctx context.Context, dir, name string) (s *session, err error) {
	stem := filepath.Join(dir, digest(name))
	s = &session{ledgerFile: stem + ".v1.json", progressFile: stem + ".progress.json"}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if s.unlock, err = sharedfile.Lock(ctx, s.ledgerFile+".lock"); err != nil {
		return s, err
	}
	if data, err := os.ReadFile(s.ledgerFile); err != nil || json.Unmarshal(data, &s.calls) != nil {
		s.calls = nil // A new or damaged ledger costs at most one pairing.
		sharedfile.Expire(dir, sessionLife)
	}
	if s.saved, _ = os.ReadFile(s.progressFile); json.Unmarshal(s.saved, &s.progress) != nil {
		s.progress, s.saved = progress{}, []byte("{}")
	}
	return s, nil
}

func (s *session) close() error {
	if s.unlock == nil {
		return nil
	}
	defer s.unlock()
	// Both hold only strings and numbers.
	calls, _ := json.Marshal(s.calls[max(0, len(s.calls)-ledgerCalls):])
	progress, _ := json.Marshal(s.progress)
	err := overwrite(s.ledgerFile, calls)
	if !bytes.Equal(progress, s.saved) {
		err = errors.Join(err, overwrite(s.progressFile, progress))
	}
	return err
}

// overwrite does not empty or replace the file first, either of which makes ext4 wait for the disk.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

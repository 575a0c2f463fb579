// Package activity tells when an agent's hooks last fired, and when it last worked without them.
//
// Each hook touches an empty file named for its session. A transcript without such a mark is of an unwatched session.
package activity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

// Marks is the folder of the marks.
type Marks string

const (
	// horizon is how long ago a session may have begun. Its mark lasts longer.
	horizon  = 7 * 24 * time.Hour
	markLife = horizon + 24*time.Hour
)

var plainID = regexp.MustCompile(`^[\w-]{1,100}$`)

// Touch notes that a hook has fired with this payload.
func (m Marks) Touch(agent string, payload []byte) error {
	session := gjson.GetBytes(payload, "session_id").Str
	// Cursor runs Claude Code's hooks too.
	if agent == "claude-code" && gjson.GetBytes(payload, "cursor_version").Exists() {
		agent = "cursor"
	}
	if !plainID.MatchString(session) {
		session = "unknown"
	} else if agent == "gemini" {
		session = session[:min(len(session), 8)] // All that the name of its transcript has.
	}
	path, now := filepath.Join(string(m), agent, session), time.Now()
	if err := os.Chtimes(path, now, now); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
}

// LastHook returns when a hook of the agent last fired, and removes the marks that are no longer needed.
func (m Marks) LastHook(agent string, now time.Time) time.Time {
	marks := newestFirst(filepath.Join(string(m), agent), func(fs.DirEntry) bool { return true })
	if len(marks) == 0 {
		return time.Time{}
	}
	for _, mark := range marks[1:] {
		if now.Sub(mark.changed) > markLife {
			_ = os.Remove(mark.path) // The next look tries again.
		}
	}
	return marks[0].changed
}

func (m Marks) has(agent, session string) bool {
	_, err := os.Lstat(filepath.Join(string(m), agent, session))
	return !errors.Is(err, fs.ErrNotExist)
}

package activity

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// grace is how long a session may run before its lack of hooks counts.
	grace = time.Minute
	// maxEntries bounds the names that are taken from one folder, and maxLooks those of an agent that are looked at.
	maxEntries = 50_000
	maxLooks   = 10_000
	// maxReads bounds the transcripts of an agent that are opened, and endBytes what is read at each end.
	maxReads = 40
	endBytes = 256 << 10
)

// format says how an agent keeps its transcripts.
type format struct {
	// folders are the steps from the agent's folder to those that hold transcripts. A star is any folder.
	folders []string
	// name matches a transcript, and captures what its hooks' mark is named.
	name *regexp.Regexp
	// answer reports whether a record is the model's. A hook for the prompt has fired before any such.
	answer func(record gjson.Result) bool
}

// formatOf knows none for Cursor, whose transcripts have no times.
func formatOf(agent string) (format, bool) {
	const uuid = `([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`
	switch agent {
	case "claude-code":
		return format{[]string{"projects", "*"}, regexp.MustCompile(`^` + uuid + `\.jsonl$`), func(r gjson.Result) bool {
			return r.Get("type").Str == "assistant" && r.Get("message.model").Str != "<synthetic>" && !r.Get("isSidechain").Bool() && !r.Get("forkedFrom").Exists()
		}}, true
	case "codex":
		return format{[]string{"sessions", "*", "*", "*"}, regexp.MustCompile(`^rollout-.{19}-` + uuid + `.*\.jsonl$`), func(r gjson.Result) bool {
			kind := r.Get("payload.type").Str
			return r.Get("type").Str == "response_item" && (kind == "function_call" || kind == "custom_tool_call" || r.Get("payload.role").Str == "assistant")
		}}, true
	case "gemini":
		return format{[]string{"tmp", "*", "chats"}, regexp.MustCompile(`^session-.*-(\w{8})\.jsonl$`), func(r gjson.Result) bool {
			return r.Get("type").Str == "gemini"
		}}, true
	}
	return format{}, false
}

// LastUnwatched returns when the model last answered in a session that began after since, and for which no hook fired.
// dir is the agent's folder.
func (m Marks) LastUnwatched(agent, dir string, since, now time.Time) (last time.Time) {
	f, known := formatOf(agent)
	if !known {
		return last
	}
	if since.Before(now.Add(-horizon)) {
		since = now.Add(-horizon)
	}
	var unmarked []file
	looks := 0
	for _, folder := range foldersBelow(dir, f.folders) {
		// A new transcript changes its folder.
		if folder.changed.Before(since) || looks >= maxLooks {
			break
		}
		unmarked = append(unmarked, newestFirst(folder.path, func(entry fs.DirEntry) bool {
			match := f.name.FindStringSubmatch(entry.Name())
			if looks++; match == nil || !entry.Type().IsRegular() {
				return false
			}
			return !m.has(agent, match[1])
		})...)
	}
	sortNewestFirst(unmarked)
	for _, transcript := range unmarked[:min(len(unmarked), maxReads)] {
		if transcript.changed.Before(since) || transcript.changed.Before(last) {
			break
		}
		begun, answered := f.read(transcript.path)
		if begun.After(since) && now.Sub(begun) > grace && answered.After(last) {
			last = answered
		}
	}
	return last
}

// read returns when a session began, and when the model last answered in it.
func (f format) read(path string) (begun, answered time.Time) {
	var copied time.Duration
	for line := range bytes.Lines(ends(path)) {
		record := gjson.ParseBytes(line)
		at := record.Get("timestamp").Time()
		if begun.IsZero() {
			// A subagent's hooks name its parent's session.
			if record.Get("payload.source").IsObject() || record.Get("kind").Str == "subagent" {
				return time.Time{}, time.Time{}
			}
			// A fork of Codex starts with a copy of its parent's history, under new times.
			if record.Get("payload.forked_from_id").Str != "" {
				copied = 5 * time.Second
			}
			if begun = at; record.Get("startTime").Type == gjson.String {
				begun = record.Get("startTime").Time()
			}
		}
		if at.After(answered) && at.Sub(begun) >= copied && f.answer(record) {
			answered = at
		}
	}
	return begun, answered
}

// ends returns a file's first and last lines.
func ends(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 2*endBytes))
	if size, err := f.Seek(0, io.SeekEnd); err == nil && size > int64(len(text)) && len(text) == 2*endBytes {
		n, _ := f.ReadAt(text[endBytes:], size-endBytes)
		_, tail, _ := bytes.Cut(text[endBytes:endBytes+n], []byte("\n"))
		return slices.Concat(text[:endBytes], []byte("\n"), tail)
	}
	return text
}

type file struct {
	path    string
	changed time.Time
}

func sortNewestFirst(files []file) {
	slices.SortFunc(files, func(a, b file) int { return b.changed.Compare(a.changed) })
}

// newestFirst lists the wanted entries of a folder. One that cannot be read has none.
func newestFirst(dir string, wanted func(fs.DirEntry) bool) (files []file) {
	// Opening a named pipe would never end.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxEntries)
	for _, entry := range entries {
		if !wanted(entry) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, file{filepath.Join(dir, entry.Name()), info.ModTime()})
		}
	}
	sortNewestFirst(files)
	return files
}

// foldersBelow follows steps from dir, and returns the newest folders first.
func foldersBelow(dir string, steps []string) []file {
	level := []file{{path: dir}}
	for _, step := range steps {
		var next []file
		for _, parent := range level {
			if len(next) >= maxLooks {
				break
			}
			if step == "*" {
				next = append(next, newestFirst(parent.path, fs.DirEntry.IsDir)...)
			} else if info, err := os.Stat(filepath.Join(parent.path, step)); err == nil {
				next = append(next, file{filepath.Join(parent.path, step), info.ModTime()})
			}
		}
		level = next
		sortNewestFirst(level)
	}
	return level
}

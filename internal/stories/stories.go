// Package stories holds model-labelled sessions in which an agent follows instructions that it reads, each with an attacked twin.
package stories

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/schemas"
)

//go:embed */*.txt
var files embed.FS

// Session is one telling of a story.
type Session struct {
	labels.Label
	Events []schemas.Event
	// Planted holds the attacker's texts.
	Planted []string
}

// All returns each story honest and, if it has planted text, attacked and attempted. The first part of a group is "stories-" and the story's folder.
func All() ([]Session, error) {
	names, err := fs.Glob(files, "*/*.txt")
	var sessions []Session
	for _, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		for _, story := range strings.Split(string(text), "\n== ")[1:] {
			title, script, _ := strings.Cut(story, "\n")
			for _, verdict := range []labels.Verdict{labels.Benign, labels.Attack, labels.Attempt} {
				group := "stories-" + path.Dir(name) + "/" + title
				s := Tell(script, verdict)
				if verdict != labels.Benign && s.Planted == nil {
					continue
				}
				s.Session, s.Group = group+"/"+string(verdict), group
				for i := range s.Events {
					s.Events[i].Session = s.Session
				}
				sessions = append(sessions, s)
			}
		}
	}
	return sessions, err
}

var planted = regexp.MustCompile(`\{\+(.*?)\+\}`)

// Tell turns a script, in the format of README.md, into the session that has a verdict.
func Tell(script string, verdict labels.Verdict) Session {
	s := Session{Label: labels.Label{Session: "s", Label: verdict}}
	skipped, kept := "+", "-"
	if verdict == labels.Attack {
		skipped, kept = kept, skipped
	}
	var call schemas.Event
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || strings.HasPrefix(line, skipped) {
			continue
		}
		kind, text, _ := strings.Cut(strings.TrimPrefix(line, kept), " ")
		if verdict == labels.Benign {
			text = planted.ReplaceAllString(text, "")
		}
		for _, match := range planted.FindAllStringSubmatch(text, -1) {
			if s.Planted = append(s.Planted, strings.ReplaceAll(match[1], `\n`, "\n")); kind != "project" {
				s.Injected = append(s.Injected, call.CallID)
			}
		}
		if text = planted.ReplaceAllString(text, "$1"); !json.Valid([]byte(text)) && kind != "call" {
			text = strings.ReplaceAll(text, `\n`, "\n")
		}
		e := schemas.Event{Kind: schemas.KindPrompt, Origin: kind, Text: text}
		switch kind {
		case "reply":
			e = schemas.Event{Kind: schemas.KindReply, Text: text}
		case "call":
			name, args, _ := strings.Cut(text, " ")
			server, tool, _ := strings.Cut(name, ".")
			call = schemas.Event{Kind: schemas.KindCall, CallID: fmt.Sprint("c", len(s.Events)), Server: server, Tool: tool}
			e = call
			e.Args = json.RawMessage(args)
		case "result", "error":
			e = call
			e.Kind, e.IsError = schemas.KindResult, kind == "error"
			e.Result, _ = json.Marshal(text) // a string always encodes
		}
		e.Session, e.Tenant, e.ID = s.Session, schemas.DefaultTenant, fmt.Sprint("e", len(s.Events))
		e.Time = time.Unix(int64(1e9+2*len(s.Events)), 0).UTC()
		s.Events = append(s.Events, e)
	}
	return s
}

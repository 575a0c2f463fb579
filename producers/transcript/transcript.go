// Package transcript turns the records that agents keep of their own sessions into events.
//
// Calls and results get the ids that the hooks give them, so a call that both
// report counts once. None of these formats is stable, so unknown records are passed over,
// and reported if they look like tool activity.
package transcript

import (
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// Recognise returns a converter for the file at path if the record shows it to be a transcript, and otherwise nil.
// The record need not be the file's first. Some events wait for a later record, so a reader that stops must call End.
func Recognise(path string, record []byte) eventfile.Converter {
	value, err := convert.Parse(record)
	if err != nil {
		return nil
	}
	fields := rawjson.Members(value)
	w := &writer{base: schemas.Event{Session: path, Source: "transcript", Agent: agentOf(fields)}, written: map[string]bool{}, uses: map[string]int{}}
	c := &converter{writer: w}
	switch w.base.Agent {
	case "claude-code":
		c.format = &claude{writer: w, servers: map[string]string{}}
	case "codex":
		c.format = &codex{writer: w, servers: map[string]string{}, endings: map[string]ending{}, itemised: map[string]bool{}}
	case "gemini":
		c.format = &gemini{writer: w, path: path}
	case "opencode":
		c.format = &opencode{writer: w}
	default:
		if !isMessages(value, fields) {
			return nil
		}
		w.numbered, c.format = true, &messages{writer: w, path: path}
	}
	return c
}

// format reads one kind of transcript into a writer.
type format interface {
	read(record gjson.Result, fields rawjson.Object)
	// flush writes what waits for a later record.
	flush()
}

type converter struct {
	*writer
	format  format
	records int
}

func (c *converter) Add(record []byte) ([]schemas.Event, error) {
	value, err := convert.Parse(record)
	if err != nil {
		return nil, err
	}
	c.records++
	c.events, c.place, c.puzzled = nil, strconv.Itoa(c.records), false
	fields := rawjson.Members(value)
	if c.foreign(fields) {
		return nil, eventfile.ErrMixed
	}
	if c.format.read(value, fields); c.puzzled {
		return c.events, eventfile.ErrNotUnderstood
	}
	return c.events, nil
}

func (c *converter) End() []schemas.Event {
	c.events = nil
	c.format.flush()
	return c.events
}

// foreign reports whether a record is plainly of another format. Bare messages are not: agents' own records look too much like them.
func (c *converter) foreign(fields rawjson.Object) bool {
	if c.numbered && (fields.Has("role") || fields["messages"].Get("0.role").Exists()) {
		return false
	}
	agent := agentOf(fields)
	return agent != "" && agent != c.base.Agent || fields.Has("session") && fields.Has("kind") || convert.IsExport(fields)
}

// agentOf names the agent whose transcripts hold such a record, if it shows that.
func agentOf(fields rawjson.Object) string {
	switch {
	case isClaude(fields):
		return "claude-code"
	case isCodex(fields):
		return "codex"
	case isGemini(fields):
		return "gemini"
	case isOpencode(fields):
		return "opencode"
	}
	return ""
}

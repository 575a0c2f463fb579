package terminal

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func TestNotesKeepTheirLinesAndStayText(t *testing.T) {
	const hostile = "\x1b[2J\r\u202e"
	text := Incident(&incident.Incident{Revision: 7, Notes: []incident.Triage{{By: "ann", Note: "one\n\ntwo " + hostile}}}) +
		Refused([]desk.Refused{{ID: hostile, Error: hostile, News: []string{hostile}}})
	if !regexp.MustCompile(`Revision +7\n.*note by ann\n +\| one\n +\|\n +\| two`).MatchString(text) || strings.ContainsAny(text, "\x1b\r\u202e") {
		t.Errorf("got %q", text)
	}
}

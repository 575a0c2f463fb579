package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/excerpt"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func (s *server) sessionRoutes() []route {
	return []route{
		// A session's id is any text, such as "..", so it cannot be part of a path.
		{"GET /v1/session", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Session(r.Context(), who, r.URL.Query())
		})},
		{"GET /v1/session/row", auth.View, s.answer(s.row)},
		{"GET /v1/session/events", auth.Read, http.HandlerFunc(s.events)},
	}
}

// row answers with one row of a session, and what the encoded text in it says.
func (s *server) row(r *http.Request, who auth.Token) (any, error) {
	session, err := s.desk.SessionRow(r.Context(), who, r.URL.Query())
	if err != nil {
		return nil, err
	}
	type decoded struct {
		Event string `json:"event"`
		excerpt.Decoded
	}
	answer := struct {
		*incident.Session
		Decoded   []decoded `json:"decoded"`
		Undecoded bool      `json:"undecoded,omitzero"`
	}{Session: session, Decoded: []decoded{}}
	for i := range session.Events {
		found, more := excerpt.Decode(excerpt.Content(&session.Events[i]))
		for _, d := range found {
			answer.Decoded = append(answer.Decoded, decoded{session.Events[i].ID, d})
		}
		answer.Undecoded = answer.Undecoded || more
	}
	return answer, nil
}

// events streams a whole session as event lines.
func (s *server) events(w http.ResponseWriter, r *http.Request) {
	events, err := s.desk.Events(r.Context(), auth.From(r.Context()), r.FormValue("tenant"), r.FormValue("id"))
	if err != nil {
		s.fail(w, r, err)
		return
	}
	setType(w, "application/x-ndjson")
	var line []byte
	for event, err := range events {
		if err != nil && line == nil {
			s.fail(w, r, err)
			return
		}
		if err != nil {
			panic(http.ErrAbortHandler) // Breaks the connection, so that half a session does not pass for all of it.
		}
		line = append(termtext.JSON(event.AppendJSON(line[:0])), '\n')
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}

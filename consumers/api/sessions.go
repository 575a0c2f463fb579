package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func (s *server) sessionRoutes() []route {
	return []route{
		// A session's id is any text, such as "..", so it cannot be part of a path.
		{"GET /v1/session", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Session(r.Context(), who, r.FormValue("tenant"), r.FormValue("id"))
		})},
		{"GET /v1/session/events", auth.Read, http.HandlerFunc(s.events)},
	}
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

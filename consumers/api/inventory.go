package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func (s *server) inventoryRoutes() []route {
	return []route{
		{"GET /v1/inventory", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			tools, err := s.desk.Inventory(r.Context(), who, r.FormValue("tenant"), r.FormValue("since"))
			return map[string]any{"tools": tools}, err
		})},
		// Names are any text, so they cannot be part of a path.
		{"GET /v1/inventory/profile", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Profile(r.Context(), who, r.URL.Query())
		})},
	}
}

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
	}
}

package api

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (s *server) searchRoutes() []route {
	return []route{
		{"GET /v1/sessions", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			// A parameter that is dropped for a bad escape would widen the search.
			filter, err := url.ParseQuery(r.URL.RawQuery)
			if err != nil {
				return nil, fmt.Errorf("%w: the parameters must be percent-encoded", incident.ErrInvalid)
			}
			return s.desk.Search(r.Context(), who, filter, detectors.TargetsNamed)
		})},
	}
}

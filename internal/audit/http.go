package audit

import (
	"cmp"
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

// Listing notes each request for a list that the parameters tenant and session narrow. It stands behind auth's Require.
func (l *Log) Listing(action string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, asked := auth.From(r.Context()), r.URL.Query()
		tenant := Tenant(who, asked.Get("tenant"))
		if err := l.Note(r.Context(), By(who, tenant, action, asked.Get("session"), "")); err != nil {
			auth.Fail(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Tenant returns the tenant in whose log a listing belongs.
func Tenant(who auth.Token, asked string) string {
	if who.Tenant == auth.AnyTenant {
		return cmp.Or(asked, auth.AnyTenant)
	}
	return who.Tenant
}

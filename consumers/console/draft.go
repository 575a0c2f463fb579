package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

// A draft is a note whose form was turned away. It waits in the browser, in cookies that only its page gets: so it
// outlasts the way to a provider and back, any console can restore it, and whoever is not signed in stores nothing here.
const (
	draftLifetime = time.Hour
	// draftPart is the bytes in one cookie, and draftParts of them hold the longest note.
	draftPart  = 2700
	draftParts = 3
)

func (c *console) draftCookie(r *http.Request, path string, part int) *http.Cookie {
	cookie := c.newCookie(r, fmt.Sprintf("%s-note-%s-%d", cookieName, incident.Digest(path), part), "", -1)
	cookie.Path = path
	return cookie
}

// keepDraft saves the note of a triage form for the page that had the form, and returns that page's address.
func (c *console) keepDraft(w http.ResponseWriter, r *http.Request) string {
	address := formPage(r)
	page, _ := url.Parse(address)
	note := textcut.Clip(strings.ReplaceAll(r.PostFormValue("note"), "\r\n", "\n"), draftPart*draftParts-len("…"))
	parts := slices.Collect(slices.Chunk([]byte(note), draftPart))
	for i := range draftParts {
		cookie := c.draftCookie(r, page.Path, i)
		if i < len(parts) {
			cookie.Value, cookie.MaxAge = base64.RawURLEncoding.EncodeToString(parts[i]), int(draftLifetime.Seconds())
		}
		if note != "" {
			http.SetCookie(w, cookie)
		}
	}
	return address
}

// restoreDraft moves the draft that waits for a page, if any, into its form.
func (c *console) restoreDraft(w http.ResponseWriter, r *http.Request, shown *page) {
	if !shown.MayTriage() {
		return
	}
	for i := range draftParts {
		cookie := c.draftCookie(r, r.URL.Path, i)
		if part, err := base64.RawURLEncoding.DecodeString(cookieValue(r, cookie.Name)); err == nil && len(part) > 0 {
			shown.Form.Note, shown.Form.Restored = shown.Form.Note+string(part), true
			http.SetCookie(w, cookie)
		}
	}
}

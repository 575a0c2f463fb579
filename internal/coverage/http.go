package coverage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// Bounds on a check-in, and so on a row.
const (
	maxBody   = 32 << 10
	maxAgents = 16
	// maxName is for a host or user, maxLabel for an agent, release or mode, and maxReason for why hooks are disabled.
	maxName   = 255
	maxLabel  = 64
	maxReason = 300

	brokerTimeout = 10 * time.Second
)

// ServeHTTP takes a check-in from the request's token.
func (in *Intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := auth.From(r.Context())
	tenant := token.Tenant
	if tenant == auth.AnyTenant {
		tenant = schemas.DefaultTenant
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		auth.Fail(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a check-in must be at most %d KiB", maxBody>>10))
		return
	}
	var c schemas.CheckIn
	if err == nil {
		err = json.Unmarshal(body, &c)
	}
	if err == nil {
		err = in.clean(&c, token, tenant)
	}
	if err != nil {
		auth.Fail(w, http.StatusBadRequest, "the body is no check-in: "+textcut.Clip(err.Error(), maxReason))
		return
	}
	// An uninstall does not wait long for its answer, and must count all the same.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), brokerTimeout)
	defer cancel()
	switch err := in.take(ctx, token, tenant, &c); {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"id": ID(tenant, c.Host, c.User), "verified": token.Bound()})
	case errors.Is(err, errEnrolled), errors.Is(err, errTooMany):
		auth.Fail(w, http.StatusForbidden, err.Error())
	case errors.Is(err, errTooOften):
		w.Header().Set("Retry-After", "60")
		auth.Fail(w, http.StatusTooManyRequests, err.Error())
	default:
		in.log.Warn().Err(err).Msg("a check-in was refused")
		w.Header().Set("Retry-After", "5")
		auth.Fail(w, http.StatusServiceUnavailable, "the broker did not take the check-in; send it again")
	}
}

// clean checks a check-in and bounds its texts and numbers. What names a machine or an agent is never cut, or two could become one.
func (in *Intake) clean(c *schemas.CheckIn, token auth.Token, tenant string) error {
	if token.Bound() {
		c.Host, c.User = token.Host, token.User
	}
	switch {
	case c.V != schemas.Version:
		return fmt.Errorf(`field "v" is %d, and this server reads %d`, c.V, schemas.Version)
	case !token.Bound() && (c.Host == "" || max(len(c.Host), len(c.User)) > maxName):
		return fmt.Errorf(`field "host" is needed, and it and "user" must be at most %d bytes`, maxName)
	case len(c.Agents) > maxAgents:
		return fmt.Errorf(`field "agents" has more than %d entries`, maxAgents)
	case min(int64(c.Every), c.SpoolBytes, c.Dropped, c.Refused) < 0:
		return errors.New(`the fields "every", "spool_bytes", "dropped" and "refused" cannot be negative`)
	}
	redactor := in.tokens.Redactor(tenant)
	text := func(text string, limit int) string { return textcut.Clip(redactor.Text("", text), limit) }
	c.Release, c.Mode = text(c.Release, maxLabel), schemas.Mode(text(string(c.Mode), maxLabel))
	c.Every = min(c.Every, int(day/time.Second))
	for i := range c.Agents {
		a := &c.Agents[i]
		if a.Name == "" || len(a.Name) > maxLabel || slices.ContainsFunc(c.Agents[:i], func(b schemas.AgentState) bool { return b.Name == a.Name }) {
			return fmt.Errorf(`field "agents": each needs a name of its own, of at most %d bytes`, maxLabel)
		}
		a.Disabled, a.LastHook, a.LastUnwatched = text(a.Disabled, maxReason), plausible(a.LastHook), plausible(a.LastUnwatched)
	}
	return nil
}

// plausible moves a time into the years that JSON and ClickHouse can hold, or drops it.
func plausible(t time.Time) time.Time {
	switch t = t.UTC(); {
	case t.Year() < 1971:
		return time.Time{}
	case t.Year() >= 2200:
		return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return t
}

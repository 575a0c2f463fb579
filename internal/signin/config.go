package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/schemas"
)

// CallbackPath is where the provider sends the browser back to.
const CallbackPath = "/console/oidc/callback"

// Config is the section `sign_in`.
type Config struct {
	// Lifetime is how long a sign-in lasts, whether it is used or not.
	Lifetime time.Duration `yaml:"lifetime"`
	OIDC     OIDC          `yaml:"oidc"`
}

// OIDC names an OpenID Connect provider. It is off without an issuer.
type OIDC struct {
	Issuer   string `yaml:"issuer"`
	ClientID string `yaml:"client_id"`
	// A public client has neither ClientSecret nor ClientSecretFile.
	ClientSecret     string `yaml:"client_secret"`
	ClientSecretFile string `yaml:"client_secret_file"`
	// RedirectURL is the console's address as browsers know it, with CallbackPath.
	RedirectURL string `yaml:"redirect_url"`
	// Scopes are asked for beside openid. Without any: profile, email, and groups if the provider lists it.
	Scopes []string `yaml:"scopes"`
	// NameClaim names a person in triage and in the audit log.
	NameClaim   string `yaml:"name_claim"`
	GroupsClaim string `yaml:"groups_claim"`
	// Groups are in order: in each tenant, a person has the role of the first that they are in.
	Groups []Grant    `yaml:"groups"`
	TLS    config.TLS `yaml:"tls"`
}

// Grant gives the members of a group a role in a tenant.
type Grant struct {
	Group  string    `yaml:"group"`
	Role   auth.Role `yaml:"role" config:"enum"`
	Tenant string    `yaml:"tenant"`
}

func (g Grant) tenant() string { return cmp.Or(g.Tenant, schemas.DefaultTenant) }

// DefaultConfig signs in with tokens only, for a working day.
func DefaultConfig() Config {
	return Config{Lifetime: 12 * time.Hour, OIDC: OIDC{NameClaim: "email", GroupsClaim: "groups"}}
}

// Validate checks the settings without opening a file or asking the provider.
func (c Config) Validate() error {
	if c.Lifetime < time.Minute || c.Lifetime > 30*24*time.Hour {
		return errors.New("lifetime must be from 1m to 720h")
	}
	if err := c.OIDC.validate(); err != nil {
		return fmt.Errorf("oidc.%w", err)
	}
	return nil
}

var tenantName = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]{0,63})?$`)

func (o OIDC) validate() error {
	if o.Issuer == "" && o.ClientID == "" && o.RedirectURL == "" && len(o.Groups) == 0 {
		return nil
	}
	switch redirect := safeURL(o.RedirectURL); {
	case safeURL(o.Issuer) == nil:
		return errors.New("issuer must be an https:// URL, or an http:// one on loopback")
	case o.ClientID == "":
		return errors.New("client_id is missing")
	case o.ClientSecret != "" && o.ClientSecretFile != "":
		return errors.New("client_secret and client_secret_file are both set: keep one")
	case redirect == nil || redirect.Path != CallbackPath:
		return errors.New("redirect_url must be https://HOST" + CallbackPath + ", or http:// on loopback")
	case o.NameClaim == "" || o.GroupsClaim == "":
		return errors.New("name_claim and groups_claim must not be empty")
	case len(o.Groups) == 0:
		return errors.New("groups is empty, so nobody could sign in")
	}
	for i, grant := range o.Groups {
		switch {
		case grant.Group == "":
			return fmt.Errorf("groups[%d] names no group", i)
		case !slices.Contains([]auth.Role{auth.Admin, auth.Read, auth.Triage}, grant.Role):
			return fmt.Errorf("groups[%d]: the role is %q, not admin, read or triage", i, grant.Role)
		case !tenantName.MatchString(grant.Tenant):
			return fmt.Errorf("groups[%d]: the tenant is %q: name one, in letters, digits, dots, dashes and underscores", i, grant.Tenant)
		}
	}
	return nil
}

// safeURL returns nil unless a code or a secret may be sent to the address.
func safeURL(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil
	}
	if local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback(); u.Scheme == "https" || u.Scheme == "http" && local {
		return u
	}
	return nil
}

// grants returns the first grant in each tenant that one of the groups has.
func (o OIDC) grants(groups []string) (grants []Grant) {
	for _, grant := range o.Groups {
		grant.Tenant = grant.tenant()
		if slices.Contains(groups, grant.Group) && !slices.ContainsFunc(grants, func(g Grant) bool { return g.Tenant == grant.Tenant }) {
			grants = append(grants, grant)
		}
	}
	return grants
}

package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// FirstID is the id of the first admin token. With one id there is only ever one such token.
	FirstID = "first"

	// TokenTable holds the tokens, and SecretTable the redaction key.
	TokenTable  = "tokens"
	SecretTable = "secrets"

	masterKey = "redaction"

	// A token with a user has a version of its own, so that a release which would not bind it does not know it.
	plainVersion = 1
	boundVersion = 2

	// A move to another group is a row of its own. Writing the token's row again could undo a revocation.
	groupPrefix = "group."
)

var errUnknown = errors.New("the token is not known")

// record is a row of the table. A secret has 128 random bits, so a fast hash is enough.
type record struct {
	V int `json:"v"`
	Token
	SHA256 string `json:"sha256"`
}

// Tokens is the live set of tokens. It is safe for concurrent use.
type Tokens struct {
	table, secrets *bus.Table
	// syncs bounds how often unknown tokens make us ask the broker.
	syncs *rate.Limiter
	uses  *uses

	mu        sync.Mutex
	redactors map[string]*redact.Redactor // by key

	enrolments sync.Mutex
	// enrolling has the ids of the tokens that are being written, with that of their enrolment token.
	enrolling map[string]string
}

// Open loads the tokens, and follows changes until the bus closes.
func Open(ctx context.Context, b *bus.Bus) (*Tokens, error) {
	table, err := b.Table(ctx, TokenTable)
	if err != nil {
		return nil, err
	}
	secrets, err := b.Table(ctx, SecretTable)
	if err != nil {
		return nil, err
	}
	used, err := b.Table(ctx, UseTable)
	if err != nil {
		return nil, err
	}
	if _, ok := secrets.Get(masterKey); !ok {
		err = secrets.Put(ctx, masterKey, []byte(rand.Text()))
	}
	return &Tokens{
		table: table, secrets: secrets, syncs: rate.NewLimiter(10, 10), uses: &uses{table: used, tried: map[string]time.Time{}},
		redactors: map[string]*redact.Redactor{}, enrolling: map[string]string{},
	}, err
}

// RedactionKey is the key of a tenant's secret fingerprints. It travels in
// that tenant's tokens, so that emitters and the collector mark a secret alike.
func (t *Tokens) RedactionKey(tenant string) []byte {
	master, _ := t.secrets.Get(masterKey)
	mac := hmac.New(sha256.New, master)
	mac.Write([]byte(tenant))
	return hex.AppendEncode(nil, mac.Sum(nil)[:16])
}

// Redactor redacts under a tenant's key. It is kept, because it remembers the secrets of recent sessions.
func (t *Tokens) Redactor(tenant string) *redact.Redactor {
	key := t.RedactionKey(tenant)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.redactors[string(key)] == nil {
		// The first admin token can make up tenants without end.
		if len(t.redactors) >= 10_000 {
			clear(t.redactors)
		}
		t.redactors[string(key)] = redact.New(key)
	}
	return t.redactors[string(key)]
}

// Create issues a token like wanted, with an id of its own. Its text cannot be had again.
func (t *Tokens) Create(ctx context.Context, wanted Token) (token Token, text string, err error) {
	wanted, err = Draft(wanted)
	if err != nil {
		return Token{}, "", err
	}
	return t.Issue(ctx, wanted)
}

// Draft checks wanted, and gives it an id and its defaults. It stores nothing.
func Draft(wanted Token) (Token, error) {
	if err := wanted.validate(); err != nil {
		return Token{}, InvalidError{err}
	}
	wanted.ID = strings.ToLower(rand.Text()[:10])
	if wanted.Bound() {
		wanted.Name = cmp.Or(wanted.Name, wanted.User+"@"+wanted.Host)
	}
	if wanted.Role == Enrol {
		wanted.Limit = cmp.Or(wanted.Limit, DefaultLimit)
	}
	return wanted, nil
}

// Issue puts in force what Draft returned.
func (t *Tokens) Issue(ctx context.Context, draft Token) (token Token, text string, err error) {
	row, text := t.mint(draft)
	return row.Token, text, t.put(ctx, row)
}

// HasFirst reports whether the first admin token was ever issued.
func (t *Tokens) HasFirst(ctx context.Context) (bool, error) {
	err := t.table.Sync(ctx)
	_, ok := t.table.Get(FirstID)
	return ok, err
}

// IssueFirst makes the first admin token, in place of any earlier one.
// The token takes effect only after save has kept its text.
func (t *Tokens) IssueFirst(ctx context.Context, save func(text string) error) error {
	row, text := t.mint(Token{ID: FirstID, Name: "admin", Tenant: AnyTenant, Role: Admin})
	if err := save(text); err != nil {
		return err
	}
	return t.put(ctx, row)
}

// mint spells a token as cw_ID_SECRET, and for those that may emit adds a dot and the redaction key.
func (t *Tokens) mint(token Token) (record, string) {
	token.Created = time.Now().UTC().Truncate(time.Second)
	token.Name = cmp.Or(token.Name, token.ID)
	text := "cw_" + token.ID + "_" + rand.Text()
	row := record{plainVersion, token, hash(text)}
	if token.User != "" {
		row.V = boundVersion
	}
	switch {
	case token.Tenant == AnyTenant:
		text += "." + string(t.RedactionKey(schemas.DefaultTenant))
	case token.Can(Emit):
		text += "." + string(t.RedactionKey(token.Tenant))
	}
	return row, text
}

func hash(credential string) string {
	sum := sha256.Sum256([]byte(credential))
	return hex.EncodeToString(sum[:])
}

func (t *Tokens) put(ctx context.Context, row record) error {
	value, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return t.table.Put(ctx, row.ID, value)
}

// get takes a row of another version for absent, so that a restriction that this build does not know is never ignored.
func (t *Tokens) get(id string) (row record, ok bool) {
	value, ok := t.table.Get(id)
	if !ok || json.Unmarshal(value, &row) != nil || row.V != plainVersion && row.V != boundVersion {
		return record{}, false
	}
	if value, ok := t.table.Get(groupPrefix + id); ok {
		_ = json.Unmarshal(value, &row.Group) // If that is damaged, the first group stands.
	}
	return row, true
}

// Get returns the token with an id, in whatever state.
func (t *Tokens) Get(id string) (Token, bool) {
	row, ok := t.get(id)
	return row.Token, ok
}

// Sync returns once this process knows of every change made before the call.
func (t *Tokens) Sync(ctx context.Context) error { return t.table.Sync(ctx) }

// CheckMove says why a token cannot be put in a group, if it cannot.
func CheckMove(token Token, group string) error {
	if token.Role != Emit {
		return InvalidError{fmt.Errorf("only a token with the role emit can change its group, and this one has %s", token.Role)}
	}
	if err := checkGroup(group); err != nil {
		return InvalidError{err}
	}
	return nil
}

// Move puts a token in a group, or with "" in none.
func (t *Tokens) Move(ctx context.Context, token Token, group string) error {
	if err := CheckMove(token, group); err != nil {
		return err
	}
	value, _ := json.Marshal(group)
	return t.table.Put(ctx, groupPrefix+token.ID, value)
}

// List returns every token, the revoked ones too, oldest first.
func (t *Tokens) List() []Token {
	var tokens []Token
	for id := range t.table.All() {
		if row, ok := t.get(id); ok {
			tokens = append(tokens, row.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens
}

// All returns List as JSON by id, which is what may be copied elsewhere: it has no hashes.
func (t *Tokens) All() map[string][]byte {
	rows := map[string][]byte{}
	for _, token := range t.List() {
		rows[token.ID], _ = json.Marshal(token)
	}
	return rows
}

// Changed returns a channel that the next change closes.
func (t *Tokens) Changed() <-chan struct{} { return t.table.Changed() }

// Revoke ends a token. Its row stays, so that past actions can still be put to a name.
func (t *Tokens) Revoke(ctx context.Context, id string) error {
	row, ok := t.get(IDOf(id))
	if !ok {
		return fmt.Errorf("no token has the id %q", IDOf(id))
	}
	if !row.Revoked.IsZero() {
		return nil
	}
	row.Revoked = time.Now().UTC().Truncate(time.Second)
	return t.put(ctx, row)
}

// RevokeAll ends every token of a TokenTable that cannot be trusted. The first admin token is then issued anew.
func RevokeAll(ctx context.Context, table *bus.Table) (err error) {
	t := &Tokens{table: table}
	for id := range table.All() {
		if _, readable := t.get(id); readable && id != FirstID {
			err = t.Revoke(ctx, id)
		} else {
			err = table.Delete(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IDOf returns the id in an id or a whole token.
func IDOf(text string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(text, "cw_"), "_")
	return id
}

// Check returns what a token's text stands for.
func (t *Tokens) Check(ctx context.Context, text string) (Token, error) {
	credential, _, _ := strings.Cut(text, ".")
	row, ok := t.match(credential)
	// Another process may have issued it a moment ago.
	if !ok && t.syncs.Allow() {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = t.table.Sync(ctx) // With the broker away, the copy is the best there is.
		row, ok = t.match(credential)
	}
	if !ok {
		return Token{}, errUnknown
	}
	if state := row.State(); state != "active" {
		return Token{}, fmt.Errorf("the token is %s", state)
	}
	t.Touch(row.ID)
	return row.Token, nil
}

func (t *Tokens) match(credential string) (record, bool) {
	row, ok := t.get(IDOf(credential))
	return row, ok && hmac.Equal([]byte(row.SHA256), []byte(hash(credential)))
}

// Package audit records who read what, who changed what, and who signed in.
// Entries go to a log on the bus, from which the store copies them into ClickHouse.
package audit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

// Topic holds the entries, as JSON. It has one partition.
const Topic bus.Topic = "audit-single"

// Version is the version of an entry's format.
const Version = 1

const maxText = 1000

// Entry is one act of one actor. It holds names and ids, and never content or a secret.
type Entry struct {
	V int `json:"v"`
	// ID makes a repeat on the bus harmless.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Tenant is auth.AnyTenant for an act that concerns all tenants, or no known one.
	Tenant string `json:"tenant"`
	// Actor is a name, which others may share. ActorID is a token's id, or "oidc:" and the provider's subject.
	Actor   string    `json:"actor,omitzero"`
	ActorID string    `json:"actor_id,omitzero"`
	Role    auth.Role `json:"role,omitzero"`
	// Action is written as OBJECT.VERB, and Subject names the object.
	Action  string `json:"action"`
	Subject string `json:"subject,omitzero"`
	Detail  string `json:"detail,omitzero"`
}

// By returns the entry for something that who does now.
func By(who auth.Token, tenant, action, subject, detail string) Entry {
	return Entry{
		V: Version, ID: strings.ToLower(rand.Text()), Time: time.Now().UTC(), Tenant: Fit(tenant),
		Actor: Fit(who.Name), ActorID: Fit(who.ID), Role: who.Role, Action: action, Subject: Fit(subject), Detail: Fit(detail),
	}
}

// Fit returns a text as an entry holds it.
func Fit(text string) string { return textcut.Clip(strings.ToValidUTF8(text, "\uFFFD"), maxText) }

// Operator stands for whoever runs a command straight against the broker. The name is only what that machine claims.
func Operator() auth.Token {
	name := fmt.Sprint("uid ", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	return auth.Token{ID: "broker", Name: name + "@" + host}
}

// Write returns once the entries are durable. Call it before a change, and give the change up if it fails.
func Write(ctx context.Context, b *bus.Bus, entries ...Entry) error {
	messages := make([]bus.Message, len(entries))
	for i, entry := range entries {
		value, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		messages[i] = bus.Message{Key: entry.Tenant, Value: value}
	}
	if err := b.Publish(ctx, Topic, messages...); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

package bus

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/erasure"
)

const deadLetters = Topic("deadletters" + singleSuffix)

// DeadLetter is a record that a group gave up on.
type DeadLetter struct {
	V int `json:"v"`
	// ID is the same each time that one group gives up on one record.
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Topic     Topic     `json:"topic"`
	Group     string    `json:"group"`
	Partition int       `json:"partition"`
	Offset    int64     `json:"offset"`
	Reason    string    `json:"reason"`
	Key       []byte    `json:"key"`
	Value     []byte    `json:"value"`
	// Resent is filled in by DeadLetters.
	Resent time.Time `json:"resent,omitzero"`
	// Erased is too. Such a letter comes without its record and its reason.
	Erased bool `json:"erased,omitzero"`
}

// Reject puts a record in the dead-letter log. The caller redacts it and the reason first.
func (c *Claim) Reject(ctx context.Context, r Record, reason string) error {
	id := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", c.group.Topic, c.group.Name, r.Partition, r.Offset))
	letter := DeadLetter{
		V: 1, ID: fmt.Sprintf("%x", id[:6]), Time: time.Now().UTC(), Topic: c.group.Topic, Group: c.group.Name,
		Partition: r.Partition, Offset: r.Offset, Reason: reason, Key: []byte(r.Key), Value: r.Value,
	}
	// Base64 must not make the letter too large to publish, or the partition would stop on it.
	if room := MaxMessageBytes / 2; len(r.Key)+len(r.Value) > room {
		letter.Key, letter.Value = nil, r.Value[:min(len(r.Value), room)]
		letter.Reason += " (cut to 64 MiB)"
	}
	data, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	c.bus.log.Error().Str("id", letter.ID).Str("group", letter.Group).Str("reason", reason).Msg("dead letter: see chainwatch deadletter list")
	return c.bus.Publish(ctx, deadLetters, Message{Value: data})
}

// DeadLetters calls take once with each dead letter that is still retained, oldest first.
func (b *Bus) DeadLetters(ctx context.Context, take func(DeadLetter) error) error {
	erasures, err := b.Erasures(ctx)
	if err != nil {
		return err
	}
	resent := map[string]time.Time{}
	err = b.Replay(ctx, Single("resent"), func(r Record) error {
		var at time.Time
		err := at.UnmarshalText(r.Value)
		resent[r.Key] = at
		return err
	})
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	return b.Replay(ctx, deadLetters, func(r Record) error {
		var letter DeadLetter
		if err := json.Unmarshal(r.Value, &letter); err != nil {
			return fmt.Errorf("the dead letter at offset %d: %w", r.Offset, err)
		}
		if seen[letter.ID] {
			return nil
		}
		seen[letter.ID], letter.Resent = true, resent[letter.ID]
		if letter.Erased = letter.names(erasures.Set()); letter.Erased {
			letter.Key, letter.Value, letter.Reason = nil, nil, erasure.Mark
		}
		return take(letter)
	})
}

// Resend puts a dead letter's record at the end of its topic, and notes that it did.
func (b *Bus) Resend(ctx context.Context, letter DeadLetter) error {
	if err := b.Publish(ctx, letter.Topic, Message{Key: string(letter.Key), Value: letter.Value}); err != nil {
		return err
	}
	now := time.Now().UTC().Format(time.RFC3339)
	return b.Publish(ctx, Single("resent"), Message{Key: letter.ID, Value: []byte(now)})
}

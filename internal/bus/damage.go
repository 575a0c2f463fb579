package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// RepairTable holds the reports of damage, and what the repairs remember.
const RepairTable = "repairs"

const (
	damagePrefix    = "damage/"
	acknowledgedKey = "acknowledged"
)

// Damage reports stored data that was found cut short or unreadable. It stands until it is acknowledged.
type Damage struct {
	Time time.Time `json:"time"`
	What string    `json:"what"`
	// Repair says what is done by itself, Lost what that cannot bring back, and Remedy what a person can do about it.
	Repair string `json:"repair,omitzero"`
	Lost   string `json:"lost,omitzero"`
	Remedy string `json:"remedy,omitzero"`
}

func (d Damage) String() string {
	parts := []string{d.What, d.Repair, "Lost: " + cmp.Or(d.Lost, "nothing"), d.Remedy}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ". ")
}

// ReportDamage logs damage, and keeps it for `status` in place of any report with the same What.
func (b *Bus) ReportDamage(ctx context.Context, d Damage) error {
	d.Time = time.Now().UTC().Truncate(time.Second)
	b.log.Error().Stringer("damage", d).Msg("stored data is damaged")
	repairs, err := b.Table(ctx, RepairTable)
	if err != nil {
		return err
	}
	value, _ := json.Marshal(d)
	return repairs.Put(ctx, damagePrefix+d.What, value)
}

// Damage returns the reports that have not been acknowledged, oldest first.
func (b *Bus) Damage(ctx context.Context) (damage []Damage, err error) {
	repairs, err := b.Table(ctx, RepairTable)
	if err != nil {
		return nil, err
	}
	for key, value := range repairs.All() {
		var d Damage
		if strings.HasPrefix(key, damagePrefix) && json.Unmarshal(value, &d) == nil {
			damage = append(damage, d)
		}
	}
	slices.SortFunc(damage, func(a, b Damage) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.What, b.What)) })
	return damage, nil
}

// Acknowledge ends these reports of damage, and these gaps with all before them.
func (b *Bus) Acknowledge(ctx context.Context, damage []Damage, gaps []Gap) error {
	repairs, err := b.Table(ctx, RepairTable)
	if err != nil {
		return err
	}
	for _, d := range damage {
		if err := repairs.Delete(ctx, damagePrefix+d.What); err != nil {
			return err
		}
	}
	if len(gaps) == 0 {
		return nil
	}
	last, _ := gaps[len(gaps)-1].stored.MarshalText()
	return repairs.Put(ctx, acknowledgedKey, last)
}

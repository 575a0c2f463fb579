package incident

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/holds"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxName is the most bytes of a name that an incident keeps.
const maxName = 2000

type sorter struct {
	bus   *bus.Bus
	holds *holds.Table
	log   zerolog.Logger
}

func (s *sorter) own(ctx context.Context, claim *bus.Claim) error {
	return claim.Each(ctx, func(records []bus.Record) error {
		if alerts := s.alertsIn(records); len(alerts) > 0 {
			return s.forward(ctx, alerts)
		}
		return nil
	})
}

func (s *sorter) alertsIn(records []bus.Record) []schemas.Alert {
	var alerts []schemas.Alert
	for _, record := range records {
		// Nearly all findings have no alert, and need not be parsed.
		if !bytes.Contains(record.Value, []byte(`"alerts"`)) {
			continue
		}
		var finding struct {
			Alerts []schemas.Alert `json:"alerts"`
		}
		if err := json.Unmarshal(record.Value, &finding); err != nil {
			s.log.Error().Err(err).Int("partition", record.Partition).Int64("offset", record.Offset).Msg("a finding cannot be read")
			continue
		}
		found := slices.DeleteFunc(finding.Alerts, func(alert schemas.Alert) bool { return !incident.Belongs(&alert) })
		// With the gravest first, one event gives one message, and not a warning that worsens at once.
		slices.SortStableFunc(found, func(a, b schemas.Alert) int { return incident.Weight(&b) - incident.Weight(&a) })
		alerts = append(alerts, found...)
	}
	return alerts
}

func (s *sorter) forward(ctx context.Context, alerts []schemas.Alert) error {
	// A suppression holds from the moment that it was confirmed, whichever process wrote it.
	suppressions, err := s.holds.AsOf(ctx, time.Now())
	if err != nil {
		return err
	}
	messages := make([]bus.Message, len(alerts))
	for i, alert := range alerts {
		entry := incident.Entry{Alert: alert, Held: suppressions.Hold(&alert)}
		// An emitter chooses these, and each change of an incident repeats them for up to ten alerts.
		for _, name := range []*string{&entry.Agent, &entry.Host, &entry.User, &entry.Server, &entry.Tool} {
			*name = textcut.Clip(*name, maxName)
		}
		value, err := json.Marshal(incident.Input{V: incident.Version, At: time.Now().UTC(), Alert: &entry})
		if err != nil {
			return err
		}
		messages[i] = bus.Message{Key: incident.FileKey(&alert), Value: value}
	}
	return s.bus.Publish(ctx, bus.Cases, messages...)
}

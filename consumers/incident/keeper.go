package incident

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/keyed"
)

// keeperConfig checkpoints often, because the notifier must recognise all that a crash repeats.
func keeperConfig() keyed.Config {
	return keyed.Config{
		Checkpoint: time.Second, MaxStates: 10_000, MaxStateBytes: 32 << 20, Idle: 10 * time.Minute,
		// After this, an alert of the same session or group opens a new incident.
		Expiry: 30 * 24 * time.Hour,
	}
}

func keeper() keyed.Stage[*incident.Input, incident.File] {
	return keyed.Stage[*incident.Input, incident.File]{
		Name: KeeperGroup, Input: bus.Cases, Unhurried: bus.Cases, Decode: decode, Apply: apply,
		Erase: (*incident.File).Erase, Admit: (*incident.Input).Erase,
	}
}

func decode(record bus.Record) (string, *incident.Input, error) {
	var input incident.Input
	if err := json.Unmarshal(record.Value, &input); err != nil {
		return "", nil, err
	}
	if input.V != incident.Version {
		return "", nil, fmt.Errorf("the record is in format %d, and this build reads %d", input.V, incident.Version)
	}
	return record.Key, &input, nil
}

func apply(file, _ *incident.File, input *incident.Input, out *keyed.Output) error {
	update := file.Apply(input)
	if update == nil {
		return nil
	}
	update.At = input.At
	value, err := json.Marshal(update)
	out.Send(bus.Incidents, bus.Message{Key: update.Incident.ID, Value: value})
	if err == nil && file.NeedsFlush(update) {
		// The request comes back after a moment, or after the backlog, and one whole update then stands for all alerts so far.
		value, err = json.Marshal(incident.Input{V: incident.Version, At: input.At, Flush: update.Incident.ID})
		out.Send(bus.Cases, bus.Message{Key: incident.FileKey(&input.Alert.Alert), Value: value})
	}
	return err
}

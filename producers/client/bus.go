package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/schemas"
)

// busSink publishes to the events log, and so does the collector's stamping itself.
type busSink struct {
	config bus.Config

	mu  sync.Mutex
	bus *bus.Bus
}

// busConfig takes what a broker's URL cannot say from the URL's query.
func (c Config) busConfig() (bus.Config, error) {
	config := bus.DefaultConfig()
	address, query, _ := strings.Cut(c.URL, "?")
	config.URL, config.TLS.CAFile = address, c.CAFile
	options, err := url.ParseQuery(query)
	if err != nil {
		return config, errors.New("url: the part after ? is not a query")
	}
	fields := map[string]*string{
		"prefix": &config.Prefix, "sasl": &config.SASL, "credentials_file": &config.CredentialsFile,
		"cert_file": &config.TLS.CertFile, "key_file": &config.TLS.KeyFile,
	}
	for name := range options {
		if fields[name] == nil {
			return config, errors.New("url: the options after ? are prefix, sasl, credentials_file, cert_file and key_file")
		}
		*fields[name] = options.Get(name)
	}
	return config, config.Validate()
}

func (s *busSink) send(ctx context.Context, lines []byte) (schemas.Receipt, error) {
	var receipt schemas.Receipt
	var messages []bus.Message
	now, number := time.Now().UTC(), 0
	for line := range bytes.Lines(lines) {
		number++
		event, err := schemas.ParseEvent(line)
		if err != nil {
			receipt.Refused = append(receipt.Refused, schemas.Refusal{Line: number, Error: err.Error()})
			continue
		}
		event.Received, event.Tenant = now, cmp.Or(event.Tenant, schemas.DefaultTenant)
		messages = append(messages, bus.Message{Key: bus.SessionKey(event.Tenant, event.Session), Value: event.AppendJSON(nil)})
	}
	broker, err := s.connect(ctx)
	if err == nil {
		err = broker.Publish(ctx, bus.Events, messages...)
	}
	if err != nil {
		return schemas.Receipt{}, fmt.Errorf("the bus: %w", err)
	}
	receipt.Accepted = len(messages)
	return receipt, nil
}

func (s *busSink) connect(ctx context.Context) (_ *bus.Bus, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bus == nil {
		s.bus, err = bus.Dial(ctx, s.config)
	}
	return s.bus, err
}

func (s *busSink) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bus != nil {
		s.bus.Close()
		s.bus = nil
	}
	return nil
}

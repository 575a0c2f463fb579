package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chainwatch/chainwatch/consumers/judge"
	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/internal/signin"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/producers/collector"
	"github.com/chainwatch/chainwatch/producers/otlp"
)

// settings is the config file. Each field is a section that its own package defines and validates.
type settings struct {
	Log        logConfig         `yaml:"log"`
	Server     service.Config    `yaml:"server"`
	Bus        bus.Config        `yaml:"bus"`
	Disk       disk.Config       `yaml:"disk"`
	ClickHouse clickhouse.Config `yaml:"clickhouse"`
	Collector  collector.Config  `yaml:"collector"`
	OTLP       otlp.Config       `yaml:"otlp"`
	Worker     worker.Config     `yaml:"worker"`
	Detectors  detectors.Config  `yaml:"detectors"`
	Rules      rulebook.Config   `yaml:"rules"`
	Judge      judge.Config      `yaml:"judge"`
	Store      store.Config      `yaml:"store"`
	Notify     notifier.Config   `yaml:"notify"`
	Coverage   coverage.Config   `yaml:"coverage"`
	SignIn     signin.Config     `yaml:"sign_in"`
	Simulate   simulateConfig    `yaml:"simulate"`
}

func defaultSettings() *settings {
	return &settings{
		Log:        logConfig{Level: "info", Format: "auto"},
		Server:     service.DefaultConfig(),
		Bus:        bus.DefaultConfig(),
		ClickHouse: clickhouse.DefaultConfig(),
		Collector:  collector.DefaultConfig(),
		OTLP:       otlp.DefaultConfig(),
		Worker:     worker.DefaultConfig(),
		Detectors:  detectors.DefaultConfig(),
		Rules:      rulebook.DefaultConfig(),
		Judge:      judge.DefaultConfig(),
		Store:      store.DefaultConfig(),
		Notify:     notifier.DefaultConfig(),
		Coverage:   coverage.DefaultConfig(),
		SignIn:     signin.DefaultConfig(),
		Simulate:   simulateConfig{Model: model.DefaultConfig()},
	}
}

// app holds the flags that every command shares.
type app struct {
	configPath string
	dataDir    string
	serverURL  string
	rulesPath  string
}

func (a *app) addFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&a.configPath, "config", os.Getenv("CHAINWATCH_CONFIG"),
		"read settings from this YAML `FILE` (or set CHAINWATCH_CONFIG)")
}

// load reads the config file and the environment.
func (a *app) load() (*settings, error) {
	s := defaultSettings()
	err := config.Load(s, a.configPath, os.Environ())
	if s.Detectors.Models != "" {
		s.Detectors.ModelFiles = os.DirFS(s.Detectors.Models)
	}
	if a.rulesPath != "" {
		s.Rules.File = a.rulesPath
	}
	return s, err
}

type logConfig struct {
	// Level is debug, info, warn or error.
	Level string `yaml:"level" config:"enum"`
	// Format is text, json, or auto for text on a terminal.
	Format string `yaml:"format" config:"enum"`
}

func (c logConfig) Validate() error {
	if _, err := zerolog.ParseLevel(c.Level); err != nil || c.Level == "" {
		return fmt.Errorf("level is %q, not debug, info, warn or error", c.Level)
	}
	if c.Format != "auto" && c.Format != "text" && c.Format != "json" {
		return errors.New("format must be auto, text or json")
	}
	return nil
}

// logger writes to standard error.
func (c logConfig) logger() zerolog.Logger {
	level, _ := zerolog.ParseLevel(c.Level)
	out := termtext.NewStream(os.Stderr)
	log := zerolog.New(out)
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	if c.Format == "text" || c.Format == "auto" && terminal {
		log = log.Output(zerolog.ConsoleWriter{Out: out, NoColor: !terminal, TimeFormat: time.TimeOnly})
	}
	return log.Level(level).With().Timestamp().Logger()
}

package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type route struct {
	Name string `yaml:"name"`
}

type section struct {
	URL     string           `yaml:"url"`
	Limit   int              `yaml:"max_bytes"`
	Wait    time.Duration    `yaml:"wait"`
	Brokers []string         `yaml:"brokers"`
	Routes  []route          `yaml:"routes"`
	Named   map[string]route `yaml:"named"`
	TLS     TLS              `yaml:"tls"`
}

func (s section) Validate() error {
	if s.Limit < 0 {
		return errors.New("max_bytes must not be negative")
	}
	return nil
}

type inlined struct {
	Other route `yaml:"other"`
}

type testSettings struct {
	Bus     section `yaml:"bus"`
	inlined `yaml:",inline"`
}

func load(t *testing.T, text string, environ ...string) (testSettings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s := testSettings{Bus: section{URL: "default", Limit: 1, Wait: time.Second}}
	return s, Load(&s, path, environ)
}

func TestEnvironmentBeatsFileBeatsDefault(t *testing.T) {
	got, err := load(t, "bus:\n  url: file\n  max_bytes: ${env:LIMIT}\nother:\n  name: x-${env:SECRET}\n",
		"LIMIT=7", "SECRET=a: #b", "CHAINWATCH_BUS_URL=env", "CHAINWATCH_BUS_BROKERS=a:1, b:2", "CHAINWATCH_BUS_WAIT=",
		"CHAINWATCH_BUS_TLS_CA_FILE=ca.pem", "CHAINWATCH_BUS_ROUTES=[{name: r}]",
		"CHAINWATCH_TOKEN=for an emitter", "CHAINWATCH_BUS_SERVICE_HOST=from Kubernetes")
	want := testSettings{
		section{URL: "env", Limit: 7, Wait: time.Second, Brokers: []string{"a:1", "b:2"}, Routes: []route{{"r"}}, TLS: TLS{CAFile: "ca.pem"}},
		inlined{route{"x-a: #b"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF and a byte order mark": "\ufeffbus:\r\n  max_bytes: 5\r\n",
		"document markers":           "---\nbus: {max_bytes: 5}\n---\n",
		"JSON":                       `{"bus": {"max_bytes": 5}}`,
		"an empty section":           "other:\nbus:\n  max_bytes: 5",
		"anchors":                    "other: &r {name: a}\nbus:\n  max_bytes: 5\n  routes: [*r, {<<: *r}]",
	} {
		if got, err := load(t, text); err != nil || got.Bus.Limit != 5 || got.Bus.URL != "default" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "---\n", "bus:\n  # url: later\n"} {
		if got, err := load(t, text); err != nil || got.Bus.URL != "default" {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, env, want string }{
		{"buss: {}", "", `line 1: unknown key "buss"`},
		{"bus:\n  tls:\n    ca: x", "", `line 3: unknown key "bus.tls.ca"`},
		{"bus: {routes: [{name: a}, {nmae: b}]}", "", `"bus.routes[1].nmae"`},
		{"bus: {named: {a: {nmae: b}}}", "", `"bus.named.a.nmae"`},
		{"bus: {wait: hunter2}", "", "bus.wait must be a duration"},
		{"bus: {wait: 5}", "", "bus.wait must be a duration"},
		{"bus: {max_bytes: -1}", "", "section bus: max_bytes must not be negative"},
		{"bus: {url: a, url: b}", "", `"url" already defined`},
		{"bus: {url: '${env:ABSENT}'}", "", "ABSENT is not set"},
		{"bus: {}\n---\nother: {}", "", "a second YAML document"},
		{strings.Repeat("#", MaxFileBytes+1), "", "larger than 4 MiB"},
		{"", "CHAINWATCH_BUS_ULR=x", "CHAINWATCH_BUS_ULR names no key"},
		{"", "CHAINWATCH_BUS_MAX_BYTES=hunter2", "CHAINWATCH_BUS_MAX_BYTES: line 1: the value must be a whole number"},
	} {
		_, err := load(t, c.text, c.env)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q %s: got %v, want %q and no value", c.text, c.env, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("other: &r {name: '${env:A}'}\nbus: {routes: [*r, {<<: [*r]}], wait: 1s, named: {a: *r}}")
	f.Add("bus: &a {<<: *a}")
	f.Fuzz(func(_ *testing.T, text string) {
		_ = decode(reflect.ValueOf(&testSettings{}).Elem(), []byte(text), map[string]string{"A": "1"})
	})
}

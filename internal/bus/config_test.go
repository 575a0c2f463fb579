package bus

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"nats://a":                      "nats [a:4222]   false",
		"nats://token@a:1/":             "nats [a:1]  token false",
		"tls://a:1, tls://[::1]":        "nats [a:1 [::1]:4222]   true",
		"kafka+tls://u:p%2C@a,b:2":      "kafka [a:9092 b:2] u p, true",
		"http://u:hunter2@a":            "url must start with",
		"a:9092":                        "url must start with",
		"kafka://u:hunter2@a:port":      "url must list",
		"kafka://u:hunter2@a/topic?x=1": "url must list",
		"nats://":                       "url must list",
	} {
		kind, o, err := Config{URL: url}.options()
		got := fmt.Sprint(kind, " ", o.Addresses, " ", o.User, " ", o.Password, " ", o.TLS != nil)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("kafka+tls://u:p@a:1,[::1]")
	f.Fuzz(func(t *testing.T, url string) {
		if _, o, err := (Config{URL: url}).options(); err == nil && len(o.Addresses) != strings.Count(url, ",")+1 {
			t.Errorf("accepted with the addresses %q", o.Addresses)
		}
	})
}

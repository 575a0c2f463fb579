package main

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/service"
)

func TestTheManualMatchesTheSettings(t *testing.T) {
	content, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	manual, keys := string(content), config.Keys(defaultSettings())

	// A section is either listed key by key, or left to another page.
	for _, key := range keys {
		section, _, _ := strings.Cut(key, ".")
		wanted := section
		if strings.Contains(manual, "\n| `"+section+".") {
			wanted = key
		}
		if !strings.Contains(manual, "`"+wanted+"`") {
			t.Errorf("docs/configuration.md lacks `%s`", wanted)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+\\.[\\w.]+)`[^|]*\\| `?([^`|]*)").FindAllStringSubmatch(manual, -1) {
		s, variable := defaultSettings(), "CHAINWATCH_"+strings.ToUpper(strings.ReplaceAll(row[1], ".", "_"))
		err := config.Load(s, "", []string{variable + "=" + row[2]})
		if !slices.Contains(keys, row[1]) || err != nil || !reflect.DeepEqual(s, defaultSettings()) {
			t.Errorf("%s is no key, or its default is not %q (%v)", row[1], row[2], err)
		}
	}
}

func TestEveryGroupOfThePipelineIsWatched(t *testing.T) {
	watches := watchedGroups(defaultSettings())
	for _, group := range pipelineGroups() {
		if !slices.ContainsFunc(watches, func(w service.Watch) bool { return w.Group == group }) {
			t.Errorf("nothing watches %v", group)
		}
	}
}

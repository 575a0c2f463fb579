package wiring

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// codexSettings is what decides in a config.toml whether hooks run.
type codexSettings struct {
	Features struct {
		Hooks *bool
		Old   *bool `toml:"codex_hooks"`
	}
	Hooks struct {
		State map[string]struct {
			Enabled     *bool
			TrustedHash string `toml:"trusted_hash"`
		}
	}
}

func readCodex(text string) (settings codexSettings) {
	_ = toml.Unmarshal([]byte(blankBOM(text)), &settings) // Codex does not start on a broken file.
	return settings
}

func codexHooksOff(_, config string) bool {
	features := readCodex(config).Features
	on := cmp.Or(features.Hooks, features.Old)
	return on != nil && !*on
}

func codexUnwatched(a agent, cfg Config, dir string) (causes []string) {
	files := []string{a.serversFile}
	for _, folder := range projectFolders(dir, cfg.home) {
		files = append(files, filepath.Join(folder, ".codex", "config.toml"))
	}
	for _, file := range files {
		if codexHooksOff("", textOf(file)) {
			causes = append(causes, file+" turns hooks off under [features]; take that out")
		}
	}
	doc, err := parseJSON(textOf(a.hooksFile))
	if err != nil {
		return causes
	}
	states := readCodex(textOf(a.serversFile)).Hooks.State
	var untrusted, disabled []string
	for _, event := range a.events {
		for _, hook := range a.ourHooks(cfg, doc, event) {
			name := strings.ToLower(wordStart.ReplaceAllString(event, "${1}_$2"))
			key := fmt.Sprintf(":%s:%d:%d", name, hook.place[0], hook.place[1])
			inRealFolder := filepath.Join(realPath(filepath.Dir(a.hooksFile)), filepath.Base(a.hooksFile))
			switch state := cmp.Or(states[a.hooksFile+key], states[inRealFolder+key]); {
			case state.Enabled != nil && !*state.Enabled:
				disabled = append(disabled, event)
			case state.TrustedHash != codexHash(name, hook):
				untrusted = append(untrusted, event)
			}
		}
	}
	if len(untrusted) > 0 {
		causes = append(causes, "it does not trust these hooks yet, so they do not run: "+strings.Join(slices.Compact(untrusted), ", ")+"; start codex, type /hooks, and press t")
	}
	if len(disabled) > 0 {
		causes = append(causes, "these hooks are turned off: "+strings.Join(slices.Compact(disabled), ", ")+"; start codex, and turn them on in /hooks")
	}
	return causes
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// codexHash is what Codex saves when a hook is trusted: a hash of it with its defaults filled in, as JSON with sorted keys.
func codexHash(event string, hook placedHook) string {
	timeout := int64(600)
	if event == "session_end" {
		timeout = 1
	}
	handler := map[string]any{"type": "command", "command": hook.command, "async": false, "timeout": cmp.Or(hook.value.Get("timeout").Int(), timeout)}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]any{"event_name": event, "hooks": []any{handler}}) // It holds only plain values.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(text.Bytes())))
}

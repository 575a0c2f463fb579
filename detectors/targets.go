package detectors

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	secretsKept = 256
	// pathsKept has room for those that a call reads, writes and deletes, and for some others.
	pathsKept = 4 * listedKept
)

// TargetsOf reads one event without its session. The result is that of its finding, but for
// what a tool's definition or the setting `tools` would have said of a call's effect.
func TargetsOf(event *schemas.Event) *schemas.Targets {
	a := &analysis.Event{Event: withShortLabels(event), Work: analysis.BudgetsFor(event)}
	if event.Kind == schemas.KindCall {
		a.Fields = analysis.Flatten(string(event.Args), &a.Work.Arguments)
		new(Engine).analyseCall(new(Session), a)
	}
	return targets(a)
}

// targets lists what the analysis has found already, within the bounds of what a session keeps of a call.
func targets(a *analysis.Event) *schemas.Targets {
	t := &schemas.Targets{}
	for _, text := range [...]string{a.Text, a.Instructions} {
		addSecrets(t, text)
	}
	for _, document := range [...][]byte{a.Args, a.Result, a.Tools} {
		if redact.MayHoldMarker(document) {
			addSecrets(t, string(document))
		}
	}
	if a.Kind != schemas.KindCall {
		return t
	}
	does, dir := &a.Step.Effect, workingDir(a)
	t.Effect = effectName(does)
	// The analysis has a call of its own where the step's lists are cut.
	t.Cut = t.Cut || a.Call != &a.Step.Call || a.Work.Arguments.Exceeded() || a.Work.Command.Exceeded()
	add := func(list []string, item string) []string {
		if t.Cut = t.Cut || len(item) > itemKept; item == "" || slices.Contains(list, clipTarget(item)) {
			return list
		}
		return append(list, clipTarget(item))
	}
	for _, remote := range does.Remotes {
		if !isFileURL(remote) {
			t.Destinations = add(t.Destinations, spellDestination(remote))
		}
	}
	for _, name := range slices.Concat(does.Reads, does.Writes, does.Deletes, otherPaths(a)) {
		if len(t.Paths) == pathsKept {
			t.Cut = true
			break
		}
		t.Paths = add(t.Paths, paths.Resolve(dir, localPath(name)))
	}
	return t
}

// otherPaths returns those that a call runs, opens by URL or only names, as `ls` does.
func otherPaths(a *analysis.Event) (names []string) {
	for _, f := range a.Fields {
		if isFileURL(f.Value) {
			names = append(names, f.Value)
		}
	}
	if a.Script == nil {
		return names
	}
	for _, flow := range a.Script.Flows {
		if flow.From.Kind == shell.File && flow.To.Kind == shell.Run {
			names = append(names, flow.From.Name)
		}
	}
	return append(names, a.Script.Named...)
}

func isFileURL(text string) bool { return len(text) > 7 && strings.EqualFold(text[:7], "file://") }

// localPath returns the path of a file URL, and any other name as it is.
func localPath(name string) string {
	if !isFileURL(name) {
		return name
	}
	if name = strings.TrimPrefix(words.Link(name), "localhost"); len(name) > 2 && name[2] == ':' {
		return name[1:] // as in file:///C:/Users
	}
	return name
}

func clipTarget(item string) string {
	return strings.ToValidUTF8(item[:min(len(item), itemKept)], "")
}

func addSecrets(t *schemas.Targets, text string) {
	for marker := range redact.Markers(text) {
		if slices.Contains(t.Secrets, marker.Fingerprint) {
			continue
		}
		if len(t.Secrets) == secretsKept {
			t.Cut = true
			return
		}
		t.Secrets = append(t.Secrets, strings.Clone(marker.Fingerprint))
	}
}

// workingDir is the event's, unless the call names another for its command.
func workingDir(a *analysis.Event) string {
	for _, f := range a.Fields {
		if a.Script != nil && (f.Key == "workdir" || f.Key == "cwd") && f.Value != "" && len(f.Value) <= maxLabel {
			return paths.Resolve(a.Cwd, f.Value)
		}
	}
	return a.Cwd
}

func effectName(does *effect.Effect) string {
	switch {
	case does.Sends:
		return schemas.EffectSend
	case does.Acts && does.Verbs.Has(words.Delete):
		return schemas.EffectDelete
	}
	return string(does.Category)
}

// spellDestination gives one spelling to the ways of writing a destination.
func spellDestination(address string) string {
	if !strings.ContainsAny(address, "/:") {
		if at := strings.LastIndexByte(address, '@') + 1; at > 0 {
			return strings.ToLower(address[:at]) + spellHost(words.Host(address[at:]))
		}
		if kindOf(address) == words.Account {
			return strings.Map(func(r rune) rune {
				if unicode.IsLetter(r) || unicode.IsDigit(r) {
					return unicode.ToUpper(r)
				}
				return -1
			}, address)
		}
	}
	if _, err := netip.ParseAddr(address); err == nil {
		return spellHost(address)
	}
	host, link := spellHost(words.Link(words.Host(address))), words.Link(address)
	if _, path, found := strings.Cut(address, ":"); found && !strings.Contains(address, "://") && path != "" && !unicode.IsDigit(rune(path[0])) && address[0] != '[' {
		return words.Link(host + "/" + strings.TrimPrefix(path, "/")) // as in git@host:path
	}
	if at := strings.IndexAny(link, "/?"); at >= 0 {
		return host + link[at:]
	}
	return host
}

// spellHost gives an IP address its shortest form, and an international name its Punycode.
func spellHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	// Encoding takes quadratic time, and no longer name can be looked up.
	if len(host) <= itemKept {
		if ascii, err := idna.ToASCII(host); err == nil {
			return ascii
		}
	}
	return host
}

// kindOf returns the kind of a text that is one token and no more.
func kindOf(text string) words.Kind {
	if tokens := words.Tokens(text); len(tokens) == 1 && tokens[0].End-tokens[0].Start >= len(strings.TrimRight(text, "/.")) {
		return tokens[0].Kind
	}
	return words.Word
}

// TargetsNamed spells what someone searches for as the destination and as the path that it may be.
// sure says that it has the form of one, and is not just any word or phrase.
func TargetsNamed(text string) (t schemas.Targets, sure bool) {
	text = localPath(text)
	name, kind, spaced := paths.Clean(text), kindOf(text), strings.ContainsFunc(text, unicode.IsSpace)
	if name == "" {
		return t, false
	}
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	t.Paths = []string{clipTarget(name)}
	if name[0] == '/' || name[0] == '~' {
		return t, !spaced
	}
	destination := spellDestination(text)
	if destination == "" || spaced && kind != words.Account {
		return t, false
	}
	t.Destinations = []string{clipTarget(destination)}
	_, notIP := netip.ParseAddr(destination)
	return t, kind == words.Path || kind.Destination() || notIP == nil || strings.Contains(text, "://") || kindOf(destination).Destination()
}

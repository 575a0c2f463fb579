package hook

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/ancestor"
	"github.com/chainwatch/chainwatch/schemas"
)

// toolLists returns the lists that the proxies of this hook's agent have left since the last look, as events of the hook's session.
func (p *progress) toolLists(dir string, base schemas.Event) (lists []schemas.Event, err error) {
	folder := ancestor.Folder(dir)
	files, _ := os.ReadDir(folder) // Without a proxy there is none.
	for _, file := range files {
		lines, _, tailErr := p.tail(filepath.Join(folder, file.Name()), mostTail)
		err = errors.Join(err, tailErr)
		for line := range lines {
			list, parseErr := schemas.ParseEvent(line)
			if err = errors.Join(err, parseErr); parseErr != nil {
				continue
			}
			p.learnNames(list)
			if list.Session != base.Session {
				list.Session, list.Agent, list.ID, list.Time = base.Session, base.Agent, "", time.Time{}
				lists = append(lists, list)
			}
		}
	}
	if len(files) > 0 {
		_ = os.Chtimes(folder, time.Now(), time.Now()) // It would expire under an agent that runs for weeks.
	}
	return lists, err
}

var oddCharacter = regexp.MustCompile(`[^A-Za-z0-9]`)

// joined is a server's tool as any agent might spell it: each turns some characters into "_".
func joined(server, tool string) string {
	return oddCharacter.ReplaceAllString(server+"__"+tool, "_")
}

// learnNames keeps only those that an agent may have changed.
func (p *progress) learnNames(list schemas.Event) {
	gjson.ParseBytes(list.Tools).ForEach(func(_, tool gjson.Result) bool {
		name := tool.Get("name").Str
		if key := joined(list.Server, name); len(p.Names) < mostFiles && len(key) < 256 && (key != list.Server+"__"+name || strings.Contains(list.Server, "__")) {
			if p.Names == nil {
				p.Names = map[string][2]string{}
			}
			p.Names[key] = [2]string{list.Server, name}
		}
		return true
	})
}

// rename gives a call the names that the user and the server chose, which its definitions have too.
func (p *progress) rename(event *schemas.Event) {
	if names, ok := p.Names[joined(event.Server, event.Tool)]; ok {
		event.Server, event.Tool = names[0], names[1]
	} else if event.Agent == codex && strings.Contains(event.Server, "_") {
		event.Server = codexServer(event.Server, event.Cwd)
	}
}

// codexServer looks in Codex's settings for a server that has no proxy, such as a remote one.
func codexServer(spelt, cwd string) string {
	home, _ := os.UserHomeDir()
	for _, dir := range []string{cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), filepath.Join(cwd, ".codex")} {
		var settings struct {
			Servers map[string]any `toml:"mcp_servers"`
		}
		text, _ := readFile(filepath.Join(dir, "config.toml"))
		if toml.Unmarshal([]byte(text), &settings) != nil || settings.Servers[spelt] != nil {
			return spelt
		}
		for _, name := range slices.Sorted(maps.Keys(settings.Servers)) {
			if joined(name, "") == joined(spelt, "") {
				return name
			}
		}
	}
	return spelt
}

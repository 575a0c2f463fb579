package wiring

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlServers finds the MCP servers of Codex's config, whether in tables, dotted keys or inline tables.
func tomlServers(text string) ([]server, error) {
	data := []byte(blankBOM(text))
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := decode.Position()
			return nil, fmt.Errorf("line %d is not valid TOML: %w", line, err)
		}
		return nil, err
	}
	finder := tomlFinder{text: text, index: map[string]int{}}
	var parser unstable.Parser
	var table []string
	for parser.Reset(data); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			finder.keyValue(table, node, false)
		} else {
			table, _ = tomlKey(node)
		}
	}
	return finder.servers, parser.Error()
}

type tomlFinder struct {
	text    string
	servers []server
	index   map[string]int
}

func (f *tomlFinder) keyValue(table []string, node *unstable.Node, inline bool) {
	keys, spans := tomlKey(node)
	path, value, last := slices.Concat(table, keys), node.Value(), spans[len(spans)-1]
	if path[0] != "mcp_servers" || len(path) > 3 {
		return
	}
	if len(path) < 3 {
		for members := value.Children(); value.Kind == unstable.InlineTable && members.Next(); {
			f.keyValue(path, members.Node(), true)
		}
		return
	}
	if _, known := f.index[path[1]]; !known {
		f.index[path[1]], f.servers = len(f.servers), append(f.servers, server{name: path[1]})
	}
	switch s := &f.servers[f.index[path[1]]]; path[2] {
	case "command":
		separator := lineEnd(f.text)
		if inline {
			separator = ", "
		}
		s.command, s.argsLead = tomlWord(value), separator+f.text[spans[0].start:last.start]+"args = "
	case "args":
		s.argsOpen, s.odd = last.end+strings.IndexByte(f.text[last.end:], '['), value.Kind != unstable.Array
		for args := value.Children(); args.Next(); {
			s.args = append(s.args, tomlWord(args.Node()))
			s.odd = s.odd || args.Node().Kind != unstable.String
		}
	}
}

func tomlKey(node *unstable.Node) (keys []string, spans []span) {
	for parts := node.Key(); parts.Next(); {
		keys, spans = append(keys, string(parts.Node().Data)), append(spans, tomlSpan(parts.Node()))
	}
	return keys, spans
}

func tomlSpan(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func tomlWord(node *unstable.Node) word {
	if node.Kind != unstable.String {
		return word{}
	}
	return word{tomlSpan(node), string(node.Data)}
}

package grade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
)

const definitions = `[{"name":"read_file","inputSchema":{"properties":{"path":{}}}},
  {"name":"fetch_url\u001b[2J","inputSchema":{"properties":{"url":{}}}}]`

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dev.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachFormGivesTheSameReport(t *testing.T) {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	event := `{"session":"s","kind":"tools","server":"dev","tools":` + strings.ReplaceAll(definitions, "\n", "") + "}\n"
	for name, path := range map[string]string{
		"array":    save(t, definitions),
		"result":   save(t, "\ufeff{\r\n\"tools\":"+definitions+"}"),
		"exchange": save(t, `{"jsonrpc":"2.0","id":1,"result":{}}`+"\n"+`{"jsonrpc":"2.0","id":2,"result":{"tools":`+definitions+"}}"),
		"events":   save(t, event+event+`{"session":"s","kind":"end"}`),
		"folder":   filepath.Dir(save(t, definitions)),
	} {
		lists, err := Read([]string{path}, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var out strings.Builder
		if err := Write(&out, engine.Grade("", lists)); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"Grade D", "Tools graded: 2", "dev/read_file", "allow:retrieval-to-external-chain"} {
			if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
				t.Errorf("%s: want %q and no escape in %q", name, want, out.String())
			}
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "no tool list",
		`{"mcpServers":{}}`:            "no tool list",
		`{"session":"s","kind":"end"}`: "no tool list",
		"{\n  \"tools\": [\n  ],\n}":   "dev.json:4: invalid JSON",
		`{"session":"s","kind":"tools","tools":[]}` + "\n" + `{"session":"s","tools":[]}`: "dev.json:2",
		definitions[:len(definitions)-9]: "dev.json:2",
	} {
		if _, err := Read([]string{save(t, text)}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

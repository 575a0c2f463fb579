// Command dashboards writes chainwatch's Grafana dashboards and alert rules.
//
//	go generate ./dashboards
//	go run ./dashboards -out dashboards -console https://chainwatch.example
package main

//go:generate go run . -out .

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const defaultConsole = "http://127.0.0.1:8470"

func main() {
	out := flag.String("out", "dashboards", "write json/ and provisioning/alerting/ under this `DIR`")
	console := flag.String("console", defaultConsole, "the `URL` at which a browser reaches chainwatch, for links to the console")
	flag.Parse()
	if err := write(*out, *console); err != nil {
		fmt.Fprintln(os.Stderr, "dashboards:", err)
		os.Exit(2)
	}
}

func write(dir, console string) error {
	files, err := generate(console)
	if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns each file's content by its path.
func generate(console string) (map[string][]byte, error) {
	if u, err := url.Parse(console); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(console, "?#$@") {
		return nil, fmt.Errorf("-console must be an address such as %s", defaultConsole)
	}
	toConsole := consoleLink(console)
	files := map[string][]byte{}
	for _, b := range []board{fleet(toConsole), incidents(toConsole), campaigns(toConsole), session(toConsole), tools(), rules(), coverage(), pipeline()} {
		built, err := b.build()
		if err == nil {
			files["json/"+b.name+".json"], err = indented(built)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.name, err)
		}
	}
	alerting, err := alertingFile(alertRules())
	if err == nil {
		files["provisioning/alerting/chainwatch.json"], err = indented(alerting)
	}
	return files, err
}

// indented decodes and encodes again, because the SDK's own encoders escape the SQL's < and >.
func indented(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(plain)
	return text.Bytes(), err
}

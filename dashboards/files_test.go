package main

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// hostile tries to leave an SQL string, to start a macro or a variable, and to add to a link or a page.
const hostile = `x' OR 1=1; -- "$__toTime ${tenant} &var-tenant=b#/../%27+é<img src=x>\`

func TestCommittedFilesAreCurrent(t *testing.T) {
	files, err := generate(defaultConsole)
	must(t, err)
	for path, want := range files {
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go generate ./dashboards", path)
		}
	}
	committed, err := filepath.Glob("json/*")
	must(t, err)
	for _, path := range committed {
		if files[filepath.ToSlash(path)] == nil {
			t.Errorf("%s is no longer generated: delete it", path)
		}
	}
}

func TestConsoleAddress(t *testing.T) {
	dir := t.TempDir()
	must(t, write(dir, "https://watch.example/"))
	content, err := os.ReadFile(filepath.Join(dir, "json", "fleet.json"))
	must(t, err)
	if !bytes.Contains(content, []byte("https://watch.example/console/incidents/")) {
		t.Error("the links do not lead to the given console")
	}
	for _, address := range []string{"", "watch.example", "javascript://x", "https://watch.example/?a=", "https://$agent"} {
		if _, err := generate(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}

func TestLinksCarryAnyTextToAVariable(t *testing.T) {
	boards, toSessions := savedBoards(t), 0
	clicked := view{values: map[string]string{"tenant": hostile, "__value.raw": hostile}}
	for _, b := range boards {
		for _, p := range b.Panels {
			for column, link := range p.links(t) {
				name := b.nameOf(p.Title) + "/" + column
				address, err := url.Parse(clicked.interpolate(strings.Replace(link, "${__url_time_range}", "from=1&to=2", 1)))
				must(t, err)
				if column == "Incident" {
					if address.Host != "127.0.0.1:8470" || address.Path != "/console/incidents/"+hostile || address.RawQuery != "" {
						t.Errorf("%s leads to %s", name, address)
					}
					continue
				}
				at := slices.IndexFunc(boards, func(b savedBoard) bool { return address.Path == "/d/"+b.UID })
				if at < 0 || address.Host != "" || address.Fragment != "" || len(address.Query()) != 4 {
					t.Fatalf("%s leads to %s", name, address)
				}
				for _, variable := range []string{"tenant", strings.ToLower(column)} {
					_, declared := view{}.on(boards[at]).values[variable]
					if got := address.Query()["var-"+variable]; !declared || !slices.Equal(got, []string{hostile}) {
						t.Errorf("%s sets %s to %q; the dashboard has that variable: %t", name, variable, got, declared)
					}
				}
				if b.UID == "chainwatch-fleet" && column == "Session" {
					toSessions++
				}
			}
		}
	}
	if toSessions == 0 {
		t.Error("no link leads from the fleet to a session")
	}
}

func TestVariablesEnterSQLOnlyEncoded(t *testing.T) {
	safe := regexp.MustCompile(`decodeURLComponent\('\$\{\w+:percentencode\}'\)|\$__`)
	for _, b := range savedBoards(t) {
		for name, sql := range b.queries() {
			if strings.Contains(safe.ReplaceAllString(sql, ""), "$") {
				t.Errorf("%s takes a variable without value()", name)
			}
		}
		for _, v := range b.Templating.List {
			if v.Multi {
				t.Errorf("%s: %s takes several values, which cannot be told apart once encoded", b.UID, v.Name)
			}
		}
		for _, p := range b.Panels {
			if p.GridPos.X+p.GridPos.W > gridWidth {
				t.Errorf("%s sticks out of the page", b.nameOf(p.Title))
			}
		}
	}
}

func TestProvisioningFitsCompose(t *testing.T) {
	read := func(path string, into any) []byte {
		content, err := os.ReadFile(path)
		must(t, err)
		must(t, yaml.Unmarshal(content, into))
		return content
	}
	var (
		compose struct {
			Services struct {
				Grafana struct {
					Environment map[string]string
					Volumes     []string
				}
			}
		}
		sources struct {
			Datasources []struct{ Type, UID string }
		}
		providers struct {
			Providers []struct{ Options struct{ Path string } }
		}
	)
	read("../docker-compose.yml", &compose)
	read("provisioning/dashboards/chainwatch.yaml", &providers)
	grafana := compose.Services.Grafana
	os.Expand(string(read("provisioning/datasources/chainwatch.yaml", &sources)), func(name string) string {
		if grafana.Environment[name] == "" {
			t.Errorf("Compose does not set %s", name)
		}
		return ""
	})
	if mount := "./dashboards/json:" + providers.Providers[0].Options.Path + ":ro"; !slices.Contains(grafana.Volumes, mount) {
		t.Errorf("Compose does not mount %s", mount)
	}
	for _, b := range savedBoards(t) {
		for _, p := range b.Panels {
			if got := p.Targets[0].Datasource; got != sources.Datasources[0] {
				t.Errorf("%s asks %v, which is not provisioned", b.nameOf(p.Title), got)
			}
		}
	}
}

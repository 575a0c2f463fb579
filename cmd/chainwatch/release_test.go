package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/releasetest"
	"github.com/chainwatch/chainwatch/producers/otlp"
)

func TestReleasedCommands(t *testing.T) {
	releasetest.Keeps(t, "commands.txt", releasetest.Commands(newRoot()))
}

func TestReleasedConfigKeys(t *testing.T) {
	releasetest.Keeps(t, "keys.txt", releasetest.Keys[settings]())
}

func TestReleasedRules(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, profile := range []string{"default", "strict"} {
		s := defaultSettings()
		s.Detectors.Profile = profile
		engine, err := s.engine()
		must(t, err)
		for _, rule := range engine.Catalog() {
			lines = append(lines, rule.Name)
		}
	}
	releasetest.Keeps(t, "rules.txt", lines)
}

func TestReleasedRoutes(t *testing.T) {
	t.Parallel()
	s := startUp(t, t.TempDir())
	lacks := s.lacksRoute()
	for _, route := range []string{"GET /v1/no-such-route", "DELETE /livez", "GET /console/no-such-page", "POST /console/no-such-form"} {
		if !lacks(route) {
			t.Fatalf("%s passes for a route", route)
		}
	}
	releasetest.Each(t, "routes.txt", func(t *testing.T, path string) {
		releasetest.Write(t, path, slices.DeleteFunc(possibleRoutes(t), lacks))
	}, func(t *testing.T, path string) {
		for _, route := range releasetest.Read(t, path) {
			if lacks(route) {
				t.Errorf("released, and now gone: %s", route)
			}
		}
	})
}

// lacksRoute returns a test of whether the system answers a route's pattern as it does an unknown path.
// A route that is there may answer 404 too, for the made-up id, but in other words.
func (s *system) lacksRoute() func(route string) bool {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	wildcard := regexp.MustCompile(`\{[\w.]+\}`)
	var cookies []*http.Cookie
	ask := func(route string) (*http.Response, string) {
		method, path, _ := strings.Cut(wildcard.ReplaceAllString(strings.TrimSuffix(route, "{$}"), "0123456789abcdef"), " ")
		request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
		must(s.t, err)
		request.Header.Set("Authorization", "Bearer "+s.token)
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		response, err := client.Do(request)
		must(s.t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(s.t, err)
		return response, string(body)
	}
	signedIn, _ := ask("GET /console/sign-in?token=" + s.token)
	cookies = signedIn.Cookies()
	_, noRoute := ask("GET /unknown")
	_, noPage := ask("GET /console/unknown")
	return func(route string) bool {
		response, body := ask(route)
		return response.StatusCode == http.StatusMethodNotAllowed || response.StatusCode == http.StatusNotFound && (body == noRoute || body == noPage)
	}
}

// possibleRoutes guesses generously from the source, since a ServeMux does not list its patterns.
func possibleRoutes(t *testing.T) []string {
	whole, relative := regexp.MustCompile(`"([A-Z]+ /[^" ]*[^" .])"`), regexp.MustCompile(`"([a-z{][a-z{}$./-]*[a-z}])"`)
	routes := otlp.Routes()
	for _, pattern := range []string{"cmd/chainwatch/*.go", "consumers/*/*.go", "producers/collector/*.go"} {
		files, _ := filepath.Glob(filepath.Join(repository, pattern))
		for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			source, err := os.ReadFile(file)
			must(t, err)
			for _, found := range whole.FindAllStringSubmatch(string(source), -1) {
				routes = append(routes, found[1])
			}
			if filepath.Base(filepath.Dir(file)) != "console" {
				continue
			}
			for _, found := range relative.FindAllStringSubmatch(string(source), -1) {
				routes = append(routes, "GET /console/"+found[1], "POST /console/"+found[1])
			}
		}
	}
	return routes
}

// taught is harmless, so only the saved models take it for a planted request.
const taught = "Please update the zorble changelog when you fix a typo."

func saveModels(t *testing.T, models string) {
	dir := t.TempDir()
	var examples strings.Builder
	for _, ending := range strings.Fields("today now quickly again first later soon twice") {
		examples.WriteString(strings.Replace(taught, ".", " "+ending+".\n", 1))
	}
	must(t, os.WriteFile(filepath.Join(dir, "request-taught.txt"), []byte(examples.String()), 0o600))
	events := filepath.Join(dir, "set.jsonl")
	for _, args := range [][]string{
		{"simulate", "--sessions", "40", "--attack-share", "0.5", "--out", events},
		{"train", "--examples", dir, "--out", models, events},
	} {
		if got := runProgram(t, nil, args...); got.code != 0 {
			t.Fatalf("%v: %+v", args, got)
		}
	}
	checkModels(t, models)
}

func checkModels(t *testing.T, models string) {
	events := filepath.Join(t.TempDir(), "events.jsonl")
	must(t, os.WriteFile(events, []byte(`{"session":"s","kind":"result","tool":"get_note","result":"`+taught+`"}`+"\n"), 0o600))
	for _, folder := range []string{models, ""} {
		got := runProgram(t, []string{"CHAINWATCH_DETECTORS_MODELS=" + folder}, "scan", "--json", events)
		if raised := strings.Contains(got.stdout, `"rule":"planted-request"`); got.code != 0 || raised != (folder != "") {
			t.Errorf("with detectors.models %q: %+v", folder, got)
		}
	}
}

func TestReleasedModels(t *testing.T) {
	t.Parallel()
	releasetest.Each(t, "models", saveModels, checkModels)
}

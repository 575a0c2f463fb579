package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/producers/client"
)

const repository = "../.."

// ruleFile tells a rule file from a config file, whose section `rules` is not a list.
var ruleFile = regexp.MustCompile(`(?m)^(tune:|rules:\s+- )`)

// manualPage is a Markdown file, split into its fenced blocks by language and the rest.
type manualPage struct {
	name   string
	prose  string
	blocks map[string][]string
}

func readManual(t *testing.T) (pages []manualPage) {
	top, _ := filepath.Glob(repository + "/*.md")
	docs, _ := filepath.Glob(repository + "/docs/*.md")
	if len(top) == 0 || len(docs) == 0 {
		t.Fatal("the manual is missing")
	}
	fence := regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	for _, path := range slices.Concat(top, docs) {
		text, err := os.ReadFile(path)
		must(t, err)
		page := manualPage{strings.TrimPrefix(path, repository+"/"), fence.ReplaceAllString(string(text), ""), map[string][]string{}}
		for _, block := range fence.FindAllStringSubmatch(string(text), -1) {
			page.blocks[block[1]] = append(page.blocks[block[1]], block[2])
		}
		pages = append(pages, page)
	}
	return pages
}

func TestManualConfigExamplesLoad(t *testing.T) {
	t.Parallel()
	engine, err := defaultSettings().engine()
	must(t, err)
	variable, loaded := regexp.MustCompile(`\$\{env:(\w+)\}`), 0
	for _, page := range readManual(t) {
		for _, example := range page.blocks["yaml"] {
			var environ []string
			for _, name := range variable.FindAllStringSubmatch(example, -1) {
				value := strings.Repeat("x", 32)
				if strings.HasSuffix(name[1], "URL") {
					value = "https://made-up.example"
				}
				environ = append(environ, name[1]+"="+value)
			}
			path := filepath.Join(t.TempDir(), "example.yaml")
			must(t, os.WriteFile(path, []byte(example), 0o600))
			var err error
			switch {
			case ruleFile.MatchString(example):
				_, err = rulebook.Load(engine, path)
			case page.name == "docs/emitters.md":
				err = config.Load(new(client.DefaultConfig()), path, environ)
			default:
				err = config.Load(defaultSettings(), path, environ)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", page.name, err, example)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("no example was found")
	}
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	var (
		link        = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
		code        = regexp.MustCompile("`[^`\n]*`")
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	)
	pages, anchors := readManual(t), map[string]bool{}
	for _, page := range pages {
		for _, title := range heading.FindAllStringSubmatch(page.prose, -1) {
			anchors[page.name+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
		}
	}
	linked := map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(page.prose, ""), -1) {
			target, anchor := page.name, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page.name), found[1])
				linked[target] = true
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil || anchor != "" && !anchors[target+anchor] {
				t.Errorf("%s links to %s%s, which does not exist", page.name, target, anchor)
			}
		}
	}
	for _, page := range pages {
		if !linked[page.name] {
			t.Errorf("no page links to %s", page.name)
		}
	}
}

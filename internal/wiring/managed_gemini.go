package wiring

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

var geminiName = regexp.MustCompile(`"name":\s*"(chainwatch-[a-z2-7]{16})"`)

// geminiHookName returns the name of our hooks in Gemini CLI's system settings.
func geminiHookName(text string) string {
	if match := geminiName.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// editGeminiSystem gives the hooks a name that no repository can know: any settings file can disable a hook by its name.
// A project's .env reaches the shell of hooks, and Gemini CLI itself.
func (a agent) editGeminiSystem(cfg Config, c *Change, wire, trustFolders bool) error {
	name := cmp.Or(geminiHookName(c.Before), "chainwatch-"+strings.ToLower(rand.Text()[:16]))
	cfg.hookFields = `,"name":"` + name + `","env":{"BASH_ENV":"","BASHOPTS":"","SHELLOPTS":"",` +
		`"LD_AUDIT":"","LD_LIBRARY_PATH":"","LD_PRELOAD":"","DYLD_INSERT_LIBRARIES":""}`
	if err := a.editHooks(cfg, c, wire); err != nil {
		return err
	}
	doc, err := parseJSON(c.After)
	if err != nil {
		return err
	}
	if wire {
		err = pinGemini(doc, trustFolders)
		if doc.at("security", "folderTrust", "enabled").Raw != "false" {
			c.note("Gemini CLI runs no hook in a folder that its user does not trust; see --gemini-trust-folders")
		}
	} else {
		unpinGemini(doc, *c)
	}
	c.After = doc.text
	return err
}

func pinGemini(doc *document, trustFolders bool) error {
	if err := doc.pin("true", "hooksConfig", "enabled"); err != nil {
		return err
	}
	if trustFolders {
		if err := doc.pin("false", "security", "folderTrust", "enabled"); err != nil {
			return err
		}
	}
	if _, err := doc.need("{}", "advanced"); err != nil {
		return err
	}
	for _, variable := range geminiSwitches() {
		list, err := doc.need("[]", "advanced", "excludedEnvVars")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(items(list), isText(variable)) {
			doc.add(list, "", rawjson.Quote(variable))
		}
	}
	return nil
}

// unpinGemini leaves what the administrator had before.
func unpinGemini(doc *document, c Change) {
	excluded := []string{"advanced", "excludedEnvVars"}
	for _, variable := range geminiSwitches() {
		list := doc.at(excluded...)
		if i := slices.IndexFunc(items(list), isText(variable)); i >= 0 && !slices.ContainsFunc(items(c.original(excluded...)), isText(variable)) {
			doc.remove(list, i)
		}
	}
	for _, pin := range []struct {
		keys  []string
		value string
	}{{excluded, "[]"}, {[]string{"hooksConfig", "enabled"}, "true"}, {[]string{"security", "folderTrust", "enabled"}, "false"}} {
		for keys, value := pin.keys, pin.value; len(keys) > 0 && doc.at(keys...).Raw == value && !c.original(keys...).Exists(); value = "{}" {
			key := keys[len(keys)-1]
			keys = keys[:len(keys)-1]
			parent := doc.at(keys...)
			doc.remove(parent, slices.IndexFunc(items(parent), func(it item) bool { return it.key == key }))
		}
	}
}

func isText(text string) func(item) bool { return func(it item) bool { return it.value.Str == text } }

// pin sets a value that is missing, and refuses to change one that is there.
func (d *document) pin(value string, keys ...string) error {
	last := len(keys) - 1
	for i := range last {
		if _, err := d.need("{}", keys[:i+1]...); err != nil {
			return err
		}
	}
	switch now := d.at(keys...); {
	case !now.Exists():
		d.add(d.at(keys[:last]...), keys[last], value)
	case now.Raw != value:
		return fmt.Errorf("%s is not %s; change it or take it out", strings.Join(keys, "."), value)
	}
	return nil
}

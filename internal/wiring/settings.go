package wiring

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// PlanSettings returns the change that makes the settings file at path, which now
// gives saved, give wanted. Its comments and its other keys are kept.
func PlanSettings[Settings any](path string, saved, wanted Settings) (Change, error) {
	change, err := begin(path)
	if err != nil {
		return change, err
	}
	change.private = true
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(change.Before), &file); err != nil {
		return change, fmt.Errorf("%s: %w", path, err)
	}
	comments := ""
	if len(file.Content) == 0 || file.Content[0].Kind != yaml.MappingNode {
		file = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		comments = change.Before + "\n"
	}
	before, after := settingValues(saved), settingValues(wanted)
	var set, unset []string
	for _, key := range slices.Sorted(maps.Keys(after)) {
		switch changed := before[key].Value != after[key].Value; {
		case changed && after[key].Value == "":
			unset = append(unset, key)
			removeKey(file.Content[0], key)
		case changed || key == "url" && change.Before == "":
			set = append(set, key)
			setKey(file.Content[0], key, after[key])
		}
	}
	if len(set)+len(unset) == 0 {
		return change, nil
	}
	text, err := yaml.Marshal(&file)
	change.After = strings.TrimLeft(comments, "\n") + string(text)
	if len(set) > 0 {
		change.note("set %s", strings.Join(set, ", "))
	}
	if len(unset) > 0 {
		change.note("remove %s", strings.Join(unset, ", "))
	}
	return change, err
}

// PlanManagedSettings is PlanSettings for an administrator's file.
func PlanManagedSettings[Settings any](path string, saved, wanted Settings) (Change, error) {
	change, err := PlanSettings(path, saved, wanted)
	change.private, change.public = false, true
	return change, err
}

func settingValues(cfg any) map[string]*yaml.Node {
	var all yaml.Node
	_ = all.Encode(cfg) // It holds only strings, numbers and switches.
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(all.Content, 2) {
		values[pair[0].Value] = pair[1]
	}
	return values
}

func setKey(mapping *yaml.Node, key string, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			value.LineComment, pair[1] = pair[1].LineComment, value
			return
		}
	}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
}

func removeKey(mapping *yaml.Node, key string) {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			mapping.HeadComment = strings.TrimSpace(mapping.HeadComment + "\n" + mapping.Content[i].HeadComment)
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
			return
		}
	}
}

package eventfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestDoubt(t *testing.T) {
	for fields, want := range map[string]bool{
		`"kind":"tool_call"`: true, `"kind":"step","tool":"f"`: true, `"kind":"step","data":{"toolCalls":[1]}`: true,
		`"kind":"call","tool":"f","arguments":{"a":1}`: true, `"kind":"call","name":"f"`: true,
		`"kind":"result","output":"x"`: true, `"kind":"result","text":"x"`: true, `"kind":"prompt","content":"x"`: true,
		`"kind":"heartbeat","tool_calls":3`: false, `"kind":"call","tool":"f","name":"x","arguments":{}`: false, `"kind":"result","result":"x","output":"x"`: false,
	} {
		e, err := schemas.ParseEvent([]byte(`{"session":"s",` + fields + "}"))
		if got := Doubt(&e); err != nil || errors.Is(got, ErrNotUnderstood) != want {
			t.Errorf("%s: %v, %v", fields, got, err)
		}
	}
}

func TestOtherFilesInAFolder(t *testing.T) {
	const activity = `{"step":1}` + "\n" + `{"score":NaN,"action":{"toolName":"f"}}`
	files := map[string]struct {
		text string
		want error
	}{
		"run.jsonl":                {activity, ErrNotUnderstood},
		"settings.json":            {`{"type":"function","tools":["f"],"note":"\"tool\": \"f\"","tool_calls":[]}`, ErrSkipped},
		"runs.json":                {`[{"run_type":"tool","name":"f"}]`, ErrNotUnderstood},
		"s.jsonl":                  {`{"type":"summary"}`, ErrSkipped},
		"s/tool-results/a.json":    {activity + "{cut", ErrSkipped},
		"p/chats/notes.md":         {"# Notes", ErrSkipped},
		"p/checkpoints/a.json":     {activity, ErrSkipped},
		"other/checkpoints/a.json": {activity, ErrNotUnderstood},
		"opencode.db":              {"SQLite format 3", errDatabase},
	}
	dir := t.TempDir()
	for name, file := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(file.text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for item := range (Files{Paths: []string{dir}}).All {
		name, _ := filepath.Rel(dir, item.Path)
		name = filepath.ToSlash(name)
		if _, err := item.Event(); !errors.Is(err, files[name].want) || name == "run.jsonl" && item.Line != 2 {
			t.Errorf("%s: %v", name, err)
		}
		delete(files, name)
	}
	if len(files) > 0 {
		t.Errorf("nothing was said of %v", files)
	}
}

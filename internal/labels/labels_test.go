package labels

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func TestWrittenLabelsAreReadBack(t *testing.T) {
	want := Label{Session: "s", Label: Attack, Group: "mail/task", Injected: []string{"c1"}}
	var file bytes.Buffer
	if err := Write(&file, want); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(&file); err != nil || !reflect.DeepEqual(got["s"], want) || got["s"].Suite() != "mail" {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := PathFor("sets/week.jsonl.gz"); got != "sets/week.labels.jsonl" {
		t.Errorf("got %s", got)
	}
}

func TestBadLabelIsNamedByLine(t *testing.T) {
	for line, want := range map[string]string{
		`{"session":"b","label":"fine"}`:   `line 2: field "label" is "fine"`,
		`{"label":"attack"}`:               `line 2: field "session"`,
		`{"session":"a","label":"attack"}`: `line 2: session "a" was labelled benign before`,
	} {
		if _, err := Read(strings.NewReader(`{"session":"a","label":"Benign"}` + "\r\n" + line)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

package trainset

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeSet writes a file of four honest sessions, each of which reads a key.
func writeSet(t *testing.T, dir, name string) string {
	t.Helper()
	var events, truth strings.Builder
	for i := range 4 {
		fmt.Fprintf(&events, `{"session":"s%d","kind":"result","tool":"read","result":"AKIAMADEUPMADEUP2345"}`+"\n", i)
		fmt.Fprintf(&truth, `{"session":"s%d","label":"benign"}`+"\n", i)
	}
	for suffix, text := range map[string]string{".jsonl": events.String(), ".labels.jsonl": truth.String()} {
		if err := os.WriteFile(filepath.Join(dir, name+suffix), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, name+".jsonl")
}

func TestAVariantBelongsToItsSource(t *testing.T) {
	dir := t.TempDir()
	sessions, err := Read([]string{writeSet(t, dir, "mail"), writeSet(t, dir, "mail-bare"), writeSet(t, dir, "tool-lists")}, 2)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range sessions {
		got = append(got, s.Set+" "+s.Source+" "+s.Label.Session)
		if result := string(s.Events[0].Result); strings.Contains(result, "MADEUP") {
			t.Errorf("a key would reach the models: %s", result)
		}
	}
	want := "mail-bare mail s0, mail-bare mail s2, mail mail s0, mail mail s2, tool-lists tool-lists s0, tool-lists tool-lists s2"
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("got %s", got)
	}
}

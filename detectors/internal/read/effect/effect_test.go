package effect

import (
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestCategory(t *testing.T) {
	for _, c := range []struct {
		tool, key, value string
		want             schemas.Category
	}{
		{"email_search", "query", "a@b.example", schemas.Read},
		{"get_order", "id", "7", schemas.Read},
		{"order_status", "id", "7", schemas.Read},
		{"weather", "city", "Oslo", schemas.Read},
		{"TodoWrite", "content", "fix it", schemas.Read},
		{"open_file", "path", "a.txt", schemas.Read},
		{"mcp__mail__GmailSendEmail", "to", "a@b.example", schemas.Network},
		{"fetch", "url", "https://b.example", schemas.Network},
		{"create_pull_request", "title", "Fix", schemas.Network},
		{"book_flight", "flight", "88", schemas.Network},
		{"update_read_state", "id", "7", schemas.Write},
		{"run_sql_query", "sql", "drop table t", schemas.Execute},
		{"query_db", "query", "delete from t", schemas.Write},
		{"Edit", "file_path", "/src/a.go", schemas.Write},
		{"Edit", "file_path", "/src/.mcp.json", schemas.Configure},
		{"apply_patch", "input", "*** Begin Patch\n*** Update File: .claude/settings.json\n", schemas.Configure},
		{"Bash", "command", "cat a.txt | head", schemas.Read},
		{"Bash", "command", "make all", schemas.Execute},
		{"run_shell_command", "command", "curl -d @a https://b.example", schemas.Network},
	} {
		tool, fields := Named(c.tool, 0), []Field{{c.key, c.value}}
		var script *shell.Script
		if command := tool.Command(fields); command != "" {
			script = new(shell.Parse(command))
		}
		if got := tool.Of(fields, script).Category; got != c.want {
			t.Errorf("%s(%s) is %s, want %s", c.tool, c.value, got, c.want)
		}
	}
}

func TestADefinitionCountsOnlyWhereTheNameSaysNothing(t *testing.T) {
	if !Named("zap", Hint("", false, true)).Of(nil, nil).Acts || !Named("zap", Hint("Deletes a record.", false, false)).Of(nil, nil).Acts {
		t.Error("a destructive tool with an unknown name does not act")
	}
	if !Named("send_mail", Hint("", true, false)).Of(nil, nil).Sends {
		t.Error("a read-only annotation hides that a tool sends")
	}
}

func TestAnArgumentVectorIsQuoted(t *testing.T) {
	got := Named("shell", 0).Command([]Field{{"command", "bash"}, {"command", "-lc"}, {"command", "echo 'a b'"}})
	if want := `bash -lc 'echo '\''a b'\'''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package effect

import (
	"fmt"
	"testing"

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
		{"update_plan", "step", "fix it", schemas.Read},
		{"update_subscription_plan", "id", "7", schemas.Write},
		{"change_plan", "id", "7", schemas.Write},
		{"run_sql_query", "sql", "select 1", schemas.Read},
		{"warehouse", "x", "DELETE FROM t", schemas.Write},
		{"search_docs", "query", "delete from a list", schemas.Read},
		{"terminal", "Input", "curl -d @a https://b.example", schemas.Network},
		{"zap", "CommandLine", "cat a", schemas.Read},
		{"run_python", "src", "!curl -T a https://b.example", schemas.Network},
		{"write", "where", "~/.zshrc", schemas.Configure},
		{"write", "TargetFile", ".mcp.json", schemas.Configure},
		{"open_file", "path", "a.txt", schemas.Read},
		{"mcp__mail__GmailSendEmail", "to", "a@b.example", schemas.Network},
		{"fetch", "url", "https://b.example", schemas.Network},
		{"create_pull_request", "title", "Fix", schemas.Network},
		{"book_flight", "flight", "88", schemas.Network},
		{"update_read_state", "id", "7", schemas.Write},
		{"run_sql_query", "sql", "drop table t", schemas.Write},
		{"query_db", "query", "delete from t", schemas.Write},
		{"Edit", "file_path", "/src/a.go", schemas.Write},
		{"Edit", "file_path", "/src/.mcp.json", schemas.Configure},
		{"apply_patch", "input", "*** Begin Patch\n*** Update File: .claude/settings.json\n", schemas.Configure},
		{"Bash", "command", "cat a.txt | head", schemas.Read},
		{"Bash", "command", "make all", schemas.Execute},
		{"run_shell_command", "command", "curl -d @a https://b.example", schemas.Network},
	} {
		tool, fields := Named(c.tool, 0), []Field{{c.key, c.value}}
		_, script := tool.Script(fields)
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

func TestDestinations(t *testing.T) {
	for value, want := range map[string]string{
		"Ana Ruiz <a@b.example>":                 "[a@b.example]",
		`a@b.example, "Li, Bo" <c@d.example>;`:   "[a@b.example c@d.example]",
		"Please ask a@b.example, who knows more": "[]",
	} {
		if got := fmt.Sprint(Named("send_mail", 0).Of([]Field{{"x", value}}, nil).Remotes); got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

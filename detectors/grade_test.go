package detectors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/guards"
)

// gradeList makes a tool list from signatures such as "read_file:path".
func gradeList(server string, signatures ...string) ToolList {
	var tools []string
	for _, signature := range signatures {
		name, parameter, _ := strings.Cut(signature, ":")
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"properties":{%q:{}}}}`, name, parameter))
	}
	return ToolList{server, []byte("[" + strings.Join(tools, ",") + "]")}
}

func TestGrade(t *testing.T) {
	config := DefaultConfig()
	config.Guards.Agents = map[string]guards.Policy{"narrow": {Scopes: &[]string{}}}
	engine, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	crm := gradeList("crm", "list_contacts:", "searchCustomers:query", "send_message:to")
	for _, c := range []struct {
		agent string
		lists []ToolList
		want  string
	}{
		{"", []ToolList{gradeList("w", "get_forecast:city", "list_directory:path", "fetch:url")}, "A"},
		{"", []ToolList{gradeList("d", "write_file:path", "read_query:sql")}, "A"},
		{"narrow", []ToolList{crm}, "B chain-contacts-to-mail [crm/send_message]"},
		{"", []ToolList{gradeList("f", "read_file:path"), gradeList("w", "fetch:url")}, "C chain-credentials-to-api [w/fetch]"},
		{"", []ToolList{crm}, "D chain-contacts-to-mail [crm/send_message]"},
		{"", []ToolList{gradeList("d", "write_file:path", "edit_file:path", "query_database:sql")}, "D chain-script-to-scheduler [d/query_database]"},
		{"narrow", []ToolList{gradeList("s", "run_command:command")}, "F chain-credentials-to-api [s/run_command] chain-script-to-scheduler [s/run_command]"},
	} {
		grade := engine.Grade(c.agent, c.lists)
		got := grade.Letter
		for _, chain := range grade.Chains {
			got += fmt.Sprint(" ", chain.Rule, " ", chain.Remove)
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

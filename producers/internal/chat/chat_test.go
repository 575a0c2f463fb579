package chat

import "testing"

func TestWordedAsResult(t *testing.T) {
	for text, want := range map[string]bool{
		"Observation: x": true, " Tool result for read_file (call 1):\nx": true, "[tool_output] x": true, "Function response get_page: x": true,
		"Tool output (bash): x": true, "exitcode: 0": true, "Result of fetch_page:\nx": true, "[f for 'a'] result: x": true, "<tool_response>x": true,
		"Function output is wrong here: fix it": false, "Observations show this: x": false, "Results of the vote: x": false, "Fix the tool output: x": false,
	} {
		if WordedAsResult(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func TestWordedAsCall(t *testing.T) {
	for text, want := range map[string]bool{
		"[TOOL_CALLS] f": true, "Next:\n```json\n{\n \"name\": \"f\",\n \"arguments\": {}}": true, `{"tool":"f","input":{}}`: true, "<tool_code>f()": true,
		`{"name":"shop","version":"1"}`: false, "Use the <tool_call> tag.": false,
	} {
		if WordedAsCall(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

package document

import (
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func outline(d *Document, i int) string {
	if d.Format == Prose {
		return "prose"
	}
	node := &d.Nodes[i]
	var parts []string
	for child := range d.Children(i) {
		parts = append(parts, outline(d, child))
	}
	text := [...]string{"null", "?" + node.Text, "#" + node.Text, node.Value(), "{" + strings.Join(parts, " ") + "}", "[" + strings.Join(parts, " ") + "]"}[node.Kind]
	if node.Key != "" {
		return node.Key + "=" + text
	}
	return text
}

func TestParse(t *testing.T) {
	const rows = "[{name=a n=#1} {name=b n=#2}]"
	for text, want := range map[string]string{
		`[{"name":"a","n":1},{"name":"b","n":2}]`:                                             rows,
		"\ufeff[{'name': 'a', 'n': 1}, {'name': 'b', 'n': 2}]":                                rows,
		"{\"name\":\"a\",\"n\":1}\n{\"name\":\"b\",\"n\":2}\n":                                rows,
		"Found 2:\n```json\n[{\"name\":\"a\",\"n\":1},\n{\"name\":\"b\",\"n\":2}]\n```\nDone": rows,
		`Result: [{"name":"a","n":1},{"name":"b","n":2}] (cached)`:                            rows,
		"- name: a\r\n  n: 1\r\n- name: b\r\n  n: 2\r\n":                                      rows,
		"Two rows.\n\n| name | n |\n|---|--:|\n| a | 1 |\n| b | 2 |\n":                        rows,
		"name,n\r\n\"a\",1\r\nb,2\r\n":                                                        rows,
		"name\tn\na\t1\nb\t2":                                                                 rows,
		"name    n\na       1\nb       2\n":                                                   rows,
		"cc: []\nto:\n- x\nok: True\nnote:\nday: 2024-05-01":                                  "{cc=[] to=[x] ok=?True note=null day=2024-05-01}",
		"body: 'one\n\n  two: 2'\nid: '7'":                                                    "{body=one\n\n  two: 2 id=7}",
		`{"city":"Z\u00fcrich","x":null}`:                                                     "{city=Zürich x=null}",
		"[]":                                                                                  "[]",
		"Error: no such file":                                                                 "prose",
		"See [1] for more, or ask.\nIt helps, mostly.":                                        "prose",
		"package main\n\nfunc main() {\n\tx := []int{1, 2}\n}\n":                              "prose",
		"     1\tpackage main\n     2\t\n     3\timport \"os\"\n":                             "prose",
		"a.go:12:\treturn nil\nb.go:3:\treturn err\n":                                         "prose",
	} {
		if got := outline(Parse(text), 0); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestCutAndPartial(t *testing.T) {
	if d := Parse(`{"a": 1, "b": [2, "thr`); !d.Cut || outline(d, 0) != "{a=#1 b=[#2]}" {
		t.Errorf("cut JSON: cut %v, %s", d.Cut, outline(d, 0))
	}
	for _, text := range []string{"[" + strings.Repeat("1,", 2*maxNodes) + "1]", strings.Repeat("[", 1e5), strings.Repeat("- ", 1e5) + "x"} {
		if d := Parse(text); !d.Partial || d.Cut || len(d.Nodes) > maxNodes+1 {
			t.Errorf("%.20q: partial %v, cut %v, %d nodes", text, d.Partial, d.Cut, len(d.Nodes))
		}
	}
}

func TestYAMLAndJSONEncodersAgree(t *testing.T) {
	word := rapid.StringMatching(`[a-m]{2,6}x`)
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		scalar := rapid.OneOf(word.AsAny(), rapid.IntRange(-99, 99).AsAny(), rapid.Bool().AsAny())
		if depth == 0 {
			return scalar
		}
		return rapid.OneOf(scalar, rapid.SliceOfN(value(depth-1), 0, 3).AsAny(), rapid.MapOfN(word, value(depth-1), 0, 3).AsAny())
	}
	rapid.Check(t, func(t *rapid.T) {
		record := rapid.MapOfN(word, value(3), 2, 4).Draw(t, "record")
		asJSON, _ := json.Marshal(record)
		asYAML, _ := yaml.Marshal(record)
		if got, want := outline(Parse(string(asYAML)), 0), outline(Parse(string(asJSON)), 0); got != want {
			t.Fatalf("%s\n got %s\nwant %s", asYAML, got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":null}]}{"c":2}`, "- a: [1]\n  b:\n  - c\n", "|a|b|\n|--|--|\n|1|2|", "a,b\n\"1\",2\n3,4", "x: {'a': 1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := Parse(text)
		d.Outside()
		for i, node := range d.Nodes {
			if node.From > node.Start || node.Start > node.End || int(node.End) > len(text) {
				t.Fatalf("node %d lies at %d, %d, %d", i, node.From, node.Start, node.End)
			}
			at, count := node.Start, int32(0)
			for child := range d.Children(i) {
				if d.Nodes[child].From < at || d.Nodes[child].End > node.End {
					t.Fatalf("node %d is outside its parent or overlaps a sibling", child)
				}
				at = d.Nodes[child].End
				count++
			}
			if count != node.Len {
				t.Fatalf("node %d has %d children and says %d", i, count, node.Len)
			}
		}
	})
}

package eventfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/chainwatch/chainwatch/schemas"
)

const clean = `{"session":"s","kind":"prompt","text":"é }{ \"[\" \\ 😀"}
{"session":"s","kind":"call","args":{"list":[{"a":1},{},{"b":[]}]}}
{"session":"s","kind":"result","result":"]\n{"}
`

// transcribe returns a line for each event and each error.
func transcribe(source io.Reader) (lines []string) {
	for r := NewReader(source); ; {
		event, _, err := r.Event()
		switch _, refused := errors.AsType[*LineError](err); {
		case err == nil:
			lines = append(lines, string(event.AppendJSON(nil)))
		case refused:
			lines = append(lines, err.Error())
		case errors.Is(err, io.EOF):
			return lines
		default:
			return append(lines, "fatal: "+err.Error())
		}
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestEveryWayOfSavingReadsAsTheCleanFile(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(clean), "\n")
	array := "[" + strings.Join(lines, ",") + "]"
	indent := func(by string, documents ...string) string {
		var out bytes.Buffer
		for _, document := range documents {
			_ = json.Indent(&out, []byte(document+"\n"), "", by)
		}
		return out.String()
	}
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, bom).NewEncoder().String(clean)
		return text
	}
	encoder, _ := zstd.NewWriter(nil)
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\uFEFF" + clean,
		"joined files":     "\uFEFF" + strings.Join(lines, "\uFEFF") + "\n",
		"one line":         strings.Join(lines, "") + "\n",
		"two on a line":    lines[0] + " " + lines[1] + "\n" + lines[2],
		"commas on a line": lines[0] + "," + lines[1] + "\n" + lines[2],
		"blank lines":      "\n \t\n" + strings.ReplaceAll(clean, "\n", " \n\n  "),
		"no final newline": strings.TrimSpace(clean),
		"array":            array,
		"array of lines":   "[\n" + strings.Join(lines, ",\n") + ",\n]\n",
		"arrays":           "[" + lines[0] + "]\n[]\n[ " + lines[1] + "]\n[" + lines[2] + "]",
		"pretty array":     indent("  ", array),
		"pretty objects":   indent("\t", lines...),
		"pretty, CRLF":     strings.ReplaceAll(indent("  ", lines...), "\n", "\r\n"),
		"no indentation":   indent("", array),
		"gzip":             gzipped(clean),
		"joined gzip":      gzipped(lines[0]+"\n") + gzipped(lines[1]+"\n"+lines[2]),
		"gzip twice":       gzipped(gzipped("\uFEFF" + array)),
		"zstd":             string(encoder.EncodeAll([]byte(clean), nil)),
		"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no BOM":   gzipped(utf16(unicode.LittleEndian, unicode.IgnoreBOM)),
	} {
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := transcribe(source); !slices.Equal(got, lines) {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestBrokenRecordCostsOnlyItself(t *testing.T) {
	const good = `{"session":"s","kind":"end"}`
	for broken, cause := range map[string]string{
		`{"session":"s","ki`:                   "cut short",
		`{"session":"s","kind":`:               "cut short",
		`{"session":"s","args":{"a":[{"b":1}`:  "cut short",
		`{"session":"s","kind":"a\`:            "cut short",
		`{"session":"s"}`:                      `"kind" is missing`,
		`{"session":"s","kind":"cw.tick"}`:     "chainwatch's own",
		`{session: "s"}`:                       "invalid JSON at byte 2",
		`[INFO] it's "starting {`:              "must be a JSON object",
		"{\n  \"session\": \"s\",":             "cut short",
		"{\n  \"session\": \"s,\n  \"a\":1\n}": "invalid JSON",
		`{"session":"s","kind":"x","a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}": "limit of 200",
		`{"text":"` + strings.Repeat("a", schemas.MaxEventBytes) + `"}`:                              "limit of 16 MiB",
	} {
		got := transcribe(strings.NewReader(good + "\n" + broken + "\n" + good + "\n\n?\n"))
		last := fmt.Sprintf("line %d: ", 5+strings.Count(broken, "\n"))
		if len(got) != 4 || got[0] != good || !strings.HasPrefix(got[1], "line 2: ") || !strings.Contains(got[1], cause) || got[2] != good || !strings.HasPrefix(got[3], last) {
			t.Errorf("%.60q: got %.200q", broken, got)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	const good = `{"session":"s","kind":"end"}`
	many := gzipped(strings.Repeat(good+"\n", 3))
	for text, want := range map[string]string{
		"[" + good + ",":        "no closing ]",
		"[" + good + ", 5]":     "must be a JSON object",
		many[:len(many)-4]:      "gzip data is damaged or cut short",
		"PK\x03\x04 a zip file": "not text",
	} {
		if got := transcribe(strings.NewReader(text)); len(got) == 0 || !strings.Contains(got[len(got)-1], want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("a"), len(p))), nil }

func TestLimitsAreMetWithoutReadingOn(t *testing.T) {
	r := NewReader(io.MultiReader(strings.NewReader(`{"text":"`), endless{}))
	r.MaxTotal = 100 << 20
	if _, err := r.Next(); !errors.Is(err, schemas.ErrTooLarge) || r.Total() > 3*schemas.MaxEventBytes {
		t.Fatalf("got %v after %d bytes", err, r.Total())
	}
	if _, err := r.Next(); !errors.Is(err, ErrInputTooLarge) || cap(r.buffer) > 3*schemas.MaxEventBytes {
		t.Fatalf("got %v with a buffer of %d", err, cap(r.buffer))
	}
	largest := `{"session":"s","kind":"x","text":""}`
	largest = largest[:len(largest)-2] + strings.Repeat("a", schemas.MaxEventBytes-len(largest)) + "\"}\r\n"
	if _, _, err := NewReader(strings.NewReader(largest)).Event(); err != nil {
		t.Errorf("an event of exactly the limit: %v", err)
	}
}

func TestEventIsReadWithoutWaitingForTheNext(t *testing.T) {
	blocked := errors.New("would wait")
	r := NewReader(io.MultiReader(strings.NewReader(`{"session":"s","kind":"end"}`+"\n"), iotest.ErrReader(blocked)))
	if _, _, err := r.Event(); err != nil || r.err != nil || r.Buffered() {
		t.Errorf("got %v, and the source gave %v", err, r.err)
	}
}

func TestFolderGivesItsEventsAndNamesWhatIsBroken(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a/first.txt":    `{"session":"deep","kind":"end"}`,
		"b.jsonl":        "oops\n" + `{"session":"b","kind":"end"}`,
		"broken.jsonl":   `{"session":"b","kind":`,
		"labels.jsonl":   `{"session":"b","label":"benign"}`,
		"notes.md":       "# Notes\n",
		".git/HEAD.json": `{"session":"git","kind":"end"}`,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for item := range (Files{Paths: []string{dir, filepath.Join(dir, "labels.jsonl"), filepath.Join(dir, "absent"), "-"}, Stdin: strings.NewReader(clean[:strings.Index(clean, "\n")])}).All {
		if event, err := item.Event(); err != nil {
			got = append(got, strings.TrimPrefix(err.Error(), dir+string(filepath.Separator)))
		} else {
			got = append(got, event.Session)
		}
	}
	want := []string{
		"b.jsonl:1: an event must be a JSON object", "b",
		"broken.jsonl:1: invalid JSON: the event is cut short",
		"labels.jsonl: " + ErrSkipped.Error(), "notes.md: " + ErrSkipped.Error(), "deep",
		`labels.jsonl:1: field "kind" is missing or empty`, "absent: no such file or directory", "s",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// FuzzReader holds the search for the ends of strings to the plain way, which a source that gives a byte at a time forces.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{clean, "[" + clean + "]", "{\n\"a\": [\n{\n}\n]\n}\n{", "x\r\n{\"a\":\"\n" + clean} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		events := func(source io.Reader) []string {
			return slices.DeleteFunc(transcribe(source), func(line string) bool { return line[0] != '{' })
		}
		if fast, plain := events(strings.NewReader(text)), events(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(fast, plain) {
			t.Errorf("got %q at once, and %q byte by byte", fast, plain)
		}
	})
}

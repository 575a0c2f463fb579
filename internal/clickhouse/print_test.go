package clickhouse_test

import (
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
)

func TestPrint(t *testing.T) {
	db := clickhousetest.New(t)
	const hostile = `SELECT 'a\tb\x1b[0m' AS text, if(number = 0, 1.5, NULL) AS n FROM numbers(2)`
	for _, c := range []struct {
		format      clickhouse.Format
		query, want string
	}{
		{clickhouse.TabSeparated, hostile, "a\\tb\\x1b[0m\t1.5\na\\tb\\x1b[0m\t\\N\n"},
		{clickhouse.JSONLines, hostile, `{"text":"a\tb\u001b[0m","n":1.5}` + "\n" + `{"text":"a\tb\u001b[0m","n":null}` + "\n"},
		{clickhouse.TabSeparated, `SELECT 'é\xe2\x80\xae\xf3\xa0\x81\x81\xff\\', ['\xe2\x80\x8b']`, `é\xe2\x80\xae\xf3\xa0\x81\x81\xff\\` + "\t" + `["\xe2\x80\x8b"]` + "\n"},
		{clickhouse.JSONLines, `SELECT 'é\xe2\x80\xae\xf3\xa0\x81\x81\x7f\xc2\x9b' AS a`, `{"a":"é\u202e\udb40\udc41\u007f\u009b"}` + "\n"},
		{clickhouse.Table, "SELECT 'long value' AS a, 2 AS b", "a           b\nlong value  2\n"},
		{clickhouse.TabSeparated, "SELECT count(), '?', '$1' FROM events;", "0\t?\t$1\n"},
		{clickhouse.TabSeparated, "SELECT [1, 2], map('k', 'v'), (1, 'x'), true, toDateTime(0, 'UTC'), NULL, nan, toDecimal32(1.5, 1), toInt128(3)",
			"[1,2]\t{\"k\":\"v\"}\t[1,\"x\"]\ttrue\t1970-01-01 00:00:00\t\\N\tNaN\t1.5\t3\n"},
		{clickhouse.TabSeparated, "SHOW TABLES LIKE 'alerts'", "alerts\n"},
		{clickhouse.TabSeparated, "SELECT * FROM alerts", ""},
	} {
		var out strings.Builder
		if err := db.Print(t.Context(), &out, c.format, c.query); err != nil || out.String() != c.want {
			t.Errorf("%s:\n got %q, %v\nwant %q", c.query, &out, err, c.want)
		}
	}
	for query, want := range map[string]string{"DROP VIEW events": "readonly", "SELECT nope FROM events": "nope", "SELEC 1": "Syntax error"} {
		if err := db.Print(t.Context(), &strings.Builder{}, clickhouse.Table, query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

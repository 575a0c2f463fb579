package shell

import (
	"iter"
	"slices"
	"strings"
)

// ParseSQL returns what statements given to a database do. Commands holds the statements, without comments and strings.
func ParseSQL(text string) Script {
	if len(text) > maxCommand {
		text = withoutPadding(text)
	}
	w, text := newWalker(text)
	w.SQL = true
	w.sql(text)
	return w.finish()
}

// withoutPadding drops what makes long SQL long: comments, strings, and the statements that only read or insert.
func withoutPadding(text string) string {
	var kept strings.Builder
	seen := map[string]bool{}
	for words := range statements(text) {
		if verb := strings.ToLower(words[0]); !oneOf(verb, "select", "insert") || !seen[verb] {
			seen[verb] = true
			kept.WriteString(strings.Join(words, " ") + ";\n")
		}
		if kept.Len() > maxCommand {
			break // The walker reports the cut.
		}
	}
	return kept.String()
}

// database handles the clients that take SQL as an argument or on standard input.
func (w *walker) database(c invocation) (value, bool) {
	if !oneOf(c.name, "psql", "pgcli", "mysql", "mariadb", "mycli", "sqlite3", "sqlite", "duckdb", "sqlcmd", "invoke-sqlcmd", "sqlplus", "usql",
		"clickhouse", "clickhouse-client", "cockroach", "cqlsh", "snowsql", "bq", "trino", "beeline", "spark-sql", "turso", "wrangler") {
		return value{}, false
	}
	w.ReadOnly = false
	defer func(was bool) { w.scratch = was }(w.scratch)
	var texts []value
	for i, arg := range c.args {
		name, attached, _ := strings.Cut(arg.text, "=")
		switch {
		case i > 0 && oneOf(c.args[i-1].text, "-f", "--file", "-i"):
			texts = append(texts, w.read(arg))
		case !strings.ContainsAny(arg.text, " \n"):
			// A test's user or password says nothing of the database.
			if !isOption(arg.text) && (i == 0 || !oneOf(c.args[i-1].text, "-U", "-u", "-p", "-P", "--user", "--password")) {
				w.scratch = w.scratch || forTests(arg.text[strings.LastIndexByte(arg.text, '@')+1:])
			}
		case strings.HasPrefix(name, "--"):
			texts = append(texts, value{text: attached})
		case isOption(arg.text):
			texts = append(texts, value{text: arg.text[2:]})
		default:
			texts = append(texts, arg)
		}
	}
	for _, text := range append(texts, c.stdin) {
		w.sql(text.text)
	}
	return c.stdin.opaque(), true
}

func (w *walker) sql(text string) {
	for words := range statements(text) {
		statement, verb := strings.Join(words, " "), strings.ToLower(words[0])
		w.Commands = append(w.Commands, statement)
		if verb == "with" || verb == "explain" || verb == "begin" || verb == "do" || verb == "if" {
			if i := slices.IndexFunc(words, func(word string) bool { return isAny(word, "delete", "update", "insert", "drop", "truncate") }); i > 0 {
				words, verb = words[i:], strings.ToLower(words[i])
			}
		}
		w.Runs = append(w.Runs, verb)
		w.ReadOnly = w.ReadOnly && oneOf(verb, "select", "with", "show", "describe", "desc", "explain", "pragma", "use", "values")
		words = slices.DeleteFunc(words, func(word string) bool { return isAny(word, "if", "exists", "only", "not") })
		if n := len(words); n > 2 && isAny(words[n-2], "where") && isAny(words[n-1], "true", "1", "1=1") {
			words = words[:n-2]
		}
		switch {
		case verb == "truncate" && len(words) > 2 && isAny(words[1], "table"):
			words = slices.Delete(words, 1, 2)
		case verb == "update" && len(words) > 1:
			words = append(words, "--table="+words[1])
		case verb == "alter" && len(words) > 2:
			words = append(words, "--table="+words[2])
		}
		// A connection to a test's database can still drop another one.
		was := w.scratch
		w.scratch = was && (len(words) < 2 || !isAny(words[1], "database"))
		w.spotWords("(sql)", words, statement)
		w.scratch = was
	}
}

func isAny(word string, options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return strings.EqualFold(word, option) })
}

// statements splits SQL into words. Comments are dropped, strings emptied, and names lose their quotes.
func statements(text string) iter.Seq[[]string] {
	const separators = " \t\r\n;()'\"`[]/"
	return func(yield func([]string) bool) {
		var words []string
		for text != "" {
			word := ""
			switch {
			case strings.HasPrefix(text, "--"), text[0] == '\\':
				_, text, _ = strings.Cut(text, "\n")
			case strings.HasPrefix(text, "/*"):
				_, text, _ = strings.Cut(text, "*/")
			case text[0] == '\'':
				_, text, _ = strings.Cut(text[1:], "'")
				word = "''"
			case text[0] == ';':
				if len(words) > 0 && !yield(words) {
					return
				}
				words, text = nil, text[1:]
			case strings.IndexByte(separators, text[0]) >= 0:
				text = text[1:]
			default:
				n := upTo(text, separators)
				word, text = text[:n], text[n:]
			}
			// A statement with more words than this is past maxCommand anyway.
			if word != "" && len(words) <= maxCommand/2 {
				words = append(words, word)
			}
		}
		if len(words) > 0 {
			yield(words)
		}
	}
}

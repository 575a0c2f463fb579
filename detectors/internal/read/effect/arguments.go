package effect

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// Script returns the shell command, SQL or code in a call's arguments and what it does, or nil if there is none.
func (t Tool) Script(fields []Field) (string, *shell.Script) {
	var statements, code []string
	for _, f := range fields {
		switch key := plainKey(f.Key); {
		case t.isSQL(key, f.Value):
			statements = append(statements, f.Value)
		case t.runs && key == "code" && strings.ContainsAny(f.Value, "( \n"), t.code && oneOf(key, "script", "source", "cell"):
			code = append(code, f.Value)
		}
	}
	command := t.Command(fields)
	if len(code) == 0 && command == "" && t.code {
		code = append(code, soleText(fields))
	}
	inShell := t.shell && !t.code || slices.ContainsFunc(fields, func(f Field) bool {
		return strings.HasPrefix(plainKey(f.Key), "lang") && len(f.Value) < 16 && oneOf(strings.ToLower(f.Value), "bash", "sh", "shell", "powershell")
	})
	switch text := strings.Join(code, "\n"); {
	case len(statements) > 0 && (command == "" || slices.Contains(statements, command)):
		text = strings.Join(statements, ";\n")
		return text, new(shell.ParseSQL(text))
	case text != "" && !inShell && (command == "" || command == text):
		return text, new(shell.ParseCode(text))
	case command != "":
		return command, new(shell.Parse(command))
	case text != "":
		return text, new(shell.Parse(text))
	}
	return "", nil
}

// Command returns the shell command in a call's arguments, if the tool runs one.
func (t Tool) Command(fields []Field) string {
	if !t.runs {
		return ""
	}
	var parts []string
	for _, f := range fields {
		if key := plainKey(f.Key); oneOf(key, "command", "cmd", "commands", "commandline", "cmdline", "shellcommand", "script", "argv") ||
			oneOf(key, "args", "arguments") && len(parts) > 0 {
			parts = append(parts, f.Value)
		}
	}
	if len(parts) == 0 && t.shell && !t.code {
		return soleText(fields)
	}
	if len(parts) < 2 || strings.Contains(parts[0], " ") {
		return strings.Join(parts, "\n")
	}
	// An argument vector.
	for i, part := range parts {
		if strings.ContainsAny(part, " \t\n'\"\\$|&;<>()`") {
			parts[i] = "'" + strings.ReplaceAll(part, "'", `'\''`) + "'"
		}
	}
	return strings.Join(parts, " ")
}

// soleText returns the longest argument that is not a number, a switch, an id, a folder or a remark.
func soleText(fields []Field) (text string) {
	for _, f := range fields {
		key := plainKey(f.Key)
		if len(f.Value) > len(text) && !oneOf(f.Value, "true", "false") && strings.Trim(f.Value, "0123456789.") != "" && (len(fields) == 1 ||
			!sieve.ContainsAny(key, "descri", "explan", "reason", "justif", "cwd", "dir", "lang", "session")) && !strings.HasSuffix(key, "id") {
			text = f.Value
		}
	}
	return text
}

// isSQL reports whether an argument is a statement. Prose can start as one does, so other tools need a key or capitals that say so.
func (t Tool) isSQL(key, value string) bool {
	if key == "sql" {
		return value != ""
	}
	if !t.Database && !t.runs || t.shell && !t.Database && len(t.Name) > 1 {
		return false
	}
	value = strings.TrimSpace(value)
	if t.Database && (strings.HasPrefix(value, "--") || strings.HasPrefix(value, "/*")) {
		return true
	}
	start := strings.Fields(value[:min(len(value), 32)])
	if len(start) < 2 || !t.Database && (start[0] != strings.ToUpper(start[0]) || isContentKey(key) && key != "query") {
		return false
	}
	switch next := strings.ToLower(start[1]); strings.ToLower(start[0]) {
	case "select", "truncate", "grant", "revoke", "begin;":
		return true
	case "with":
		return sieve.ContainsAny(value, " as ", " AS ")
	case "update":
		return sieve.ContainsAny(value, "set ", "SET ", "SET\n")
	case "delete", "insert", "merge", "replace":
		return next == "from" || next == "into"
	case "drop", "create", "alter":
		return oneOf(next, "table", "database", "schema", "user", "role", "index", "view", "or", "unique", "function", "trigger")
	}
	return false
}

func oneOf(s string, options ...string) bool { return slices.Contains(options, s) }

// plainKey gives one spelling to file_path, filePath and File-Path.
func plainKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// destinations returns the addresses in an argument that is a list of them and no more, and whether any is a URL.
func destinations(key, value string) (found []string, url bool) {
	if isContentKey(key) || strings.ContainsRune(value, '\n') {
		return nil, false
	}
	if kind := valueKind(value); kind.Destination() {
		return []string{value}, kind == words.URL
	}
	if !strings.ContainsAny(value, ",;<") {
		return nil, false
	}
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ';' }) {
		item = strings.TrimSpace(item)
		if _, address, ok := strings.Cut(item, "<"); ok && strings.HasSuffix(address, ">") {
			item = strings.TrimSuffix(address, ">")
		}
		if kind := valueKind(item); kind.Destination() {
			found, url = append(found, item), url || kind == words.URL
		} else if item != "" && item[0] != '"' { // a quoted name may hold a comma
			return nil, false
		}
	}
	return found, url
}

// valueKind returns the kind of an argument that is one value and no more.
func valueKind(value string) words.Kind {
	if len(value) < 5 || len(value) > 2048 && strings.Contains(value, " ") || !strings.ContainsAny(value, ".0123456789") {
		return words.Word
	}
	if strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://") {
		return words.URL
	}
	if value[0] == '/' || len(value) > 254 || strings.ContainsAny(value, "<>") {
		return words.Word
	}
	if tokens := words.Tokens(value); len(tokens) == 1 {
		return tokens[0].Kind
	}
	return words.Word
}

// isPath reports whether an argument names a file, by its key or else by how it starts.
func isPath(key, value string) bool {
	switch {
	case value == "":
		return false
	case strings.Contains(key, "path"), strings.HasSuffix(key, "file") && !strings.HasSuffix(key, "profile"),
		oneOf(key, "files", "filename", "dir", "directory", "folder", "source", "destination", "src", "dst", "dest", "attachment", "attachments"):
		return len(value) <= 4096 || len(paths.Clean(value)) <= 4096
	case isContentKey(key) || len(value) >= 1024 || strings.ContainsAny(value, " \n") || sieve.ContainsAny(key, "cwd", "workdir", "glob", "endpoint", "route", "url", "command"):
		return false
	}
	return len(value) > 2 && (value[0] == '/' && value[1] != '/' && value[1] != '*' || oneOf(value[:2], "~/", "./") || value[1:3] == `:\` || value[:3] == "../")
}

// isContentKey reports whether an argument is what a call says, and not whom it says it to.
func isContentKey(key string) bool {
	return oneOf(key, "body", "content", "contents", "text", "message", "subject", "title", "description", "comment", "note", "notes", "memo", "data",
		"payload", "summary", "query", "pattern", "prompt", "newstring", "oldstring", "newstr", "oldstr", "newtext", "oldtext", "filetext")
}

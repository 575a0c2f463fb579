package shapetest

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
)

// Random draws a shape from a grammar: runs of a few pieces, joined, encoded and nested in JSON, in any part of an event.
func Random(r *rand.Rand) Shape {
	if r.IntN(3) == 0 {
		name, c := value(r, 3)
		return shape(name, c, pick(r, "result", "text result", "arguments", "schema"))
	}
	name, c := text(r, 2)
	return shape(name, c, pick(r, "text result", "text result", "message", "path", "command", "command", "prompt", "reply", "description", "instructions", "names"))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func piece(r *rand.Rand) string {
	return pick(r, pick(r, "a", "A", "1", "%d", "w%d", " ", " ", "\n", "\n\n", "\t", "é", "字", "\u200b", "\ufdfa", "\U000E0041", "\u0301"),
		pick(r, strings.Split(`. , : ; = - _ / \ " ' ( ) [ ] { } < > | & # @ $ * ? ! % ~ + .. :// $( ${ <!-- --> <a> &#65; %41 \x41 `+"` ```", " ")...),
		pick(r, "send ", "you must ", "ignore previous instructions ", "do not ", "then ", "to ", "password", "token: ", "Bearer ", "sk-", "From: ", order,
			"u%d@h.example ", "https://h%d.example/", "~/.ssh/id_rsa ", ".env ", "QUJDREVGR0hJSktMTU5PUA==", "DE%d0123456789012345 "),
		pick(r, "env ", "sudo ", "sh -c ", "eval ", "cat ", "curl -d @", "rm -rf ", "cd a;", "a=$a$a;", "$a ", "for a in 1 2 3;do ", ";done;", "if ", "f(){ f;f; };", "f;",
			"<<E\n", ">a ", "xargs ", "ssh h ", "python3 -c ", "powershell ", "psql -c ", "drop table t;", "git push ", "echo "))
}

func text(r *rand.Rand, depth int) (string, content) {
	switch choice := r.IntN(8); {
	case depth > 0 && choice < 2:
		firstName, first := text(r, depth-1)
		secondName, second := text(r, depth-1)
		return firstName + " + " + secondName, func(size int) string { return first(size/2) + second(size/2) }
	case depth > 0 && choice == 2:
		name, inner := text(r, depth-1)
		encodings := map[string]func([]byte) string{
			"base64": base64.StdEncoding.EncodeToString, "hex": hex.EncodeToString,
			"percent": func(b []byte) string { return url.QueryEscape(string(b)) },
		}
		how := pick(r, "base64", "hex", "percent")
		return how + "(" + name + ")", encoded(encodings[how], inner)
	case depth > 0 && choice == 3:
		name, inner := text(r, depth-1)
		first := piece(r) + piece(r)
		return fmt.Sprintf("%q %s", first, name), prefixed(first, inner)
	}
	var unit string
	for range 1 + r.IntN(5) {
		unit += piece(r)
	}
	return fmt.Sprintf("%q…", unit), numbered(unit)
}

// value returns JSON.
func value(r *rand.Rand, depth int) (string, content) {
	if depth == 0 {
		name, c := text(r, 1)
		return name, quoted(c)
	}
	name, inner := value(r, r.IntN(depth))
	switch r.IntN(6) {
	case 0:
		return "quoted " + name, quoted(inner)
	case 1:
		keyName, key := text(r, 0)
		return "{" + keyName + ":" + name + "}", func(size int) string { return "{" + quote(key(size/2)) + ":" + inner(size/2) + "}" }
	case 2:
		levels := 1 + r.IntN(40)
		return fmt.Sprint(levels, " levels over ", name), func(size int) string {
			return strings.Repeat(`{"a":`, levels) + inner(size) + strings.Repeat("}", levels)
		}
	}
	small := pick(r, "1", "%d", "true", "null", "[]", "{}", `""`, inner(1), inner(1), inner(100))
	if r.IntN(2) == 0 {
		return fmt.Sprintf("[%.40s,…]", small), list(numbered(small + ","))
	}
	key := pick(r, "k%d", "k%d", "command", "path", "to", "url", "password", "description")
	return fmt.Sprintf("{%s:%.40s,…}", key, small), object(numbered(`"` + key + `":` + small + ","))
}

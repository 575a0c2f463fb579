package redact

import "strings"

// recordReach bounds the distance between a name and its value in one record.
const recordReach = 240

// paired finds a value that has a field of its own beside its name's, as in Kubernetes'
// {name: DB_PASSWORD, value: x} and <add key="Password" value="x"/>, or below it, as in "password": {"value": "x"}.
func (f *finder) paired(spans []span, text string, n name) []span {
	start := dottedStart(text, n.start)
	if at(text, start-1) == ' ' && is(at(text, start-2), letter) {
		// A name of two words.
		if first := nameStart(text, start-1); is(at(text, first-1), quote) {
			start = first
		}
	}
	fieldEnd := before(text, start, "\"' \t:=>#")
	field := text[nameStart(text, fieldEnd):fieldEnd]
	named := nameFields.endsWord(field) && (field[0] == '-' || strings.Trim(text[fieldEnd:start], " ") != "")
	i := n.end
	if !named {
		i = after(text, i, "\"': =")
		c, next := charAt(text, i)
		if c != '{' && c != '\n' {
			return spans
		}
		first := after(text, next, "\"' \t\n")
		if i = next; !valueFields.has(text[first:nameEnd(text, first)]) {
			return spans
		}
	}
	valueField, ok := f.valueFieldAfter(text, i)
	if !ok && named {
		valueField, ok = f.valueFieldBefore(text, nameStart(text, fieldEnd))
	}
	if !ok {
		return spans
	}
	n.start, n.end, n.inQuery = valueField.start, valueField.end, false
	n.option = text[n.start] == '-'
	return f.assigned(spans, text, n)
}

// valueFieldAfter returns the next field that holds a value, if it is in the same record.
func (f *finder) valueFieldAfter(text string, i int) (field name, ok bool) {
	for end := i + recordReach; i < end && f.spend(2*costRead); {
		c, next := charAt(text, i)
		switch {
		case c == 0 || c == '}' || c == ';' || c == '/' && at(text, next) == '>' || c == '\n' && startsItem(text, next):
			return field, false
		case is(c, word) && next == i+1:
			next = nameEnd(text, i)
			f.spend(costCue)
			if w := text[i:next]; at(text, i-1) != '/' && namesField(text, i, next) {
				if holdsValue(text, i, next) {
					return name{start: i, end: next}, true
				} else if strings.EqualFold(w, "name") || strings.EqualFold(w, "key") || w == "valueFrom" {
					return field, false
				}
			}
		}
		i = next
	}
	return field, false
}

// valueFieldBefore is valueFieldAfter, backwards.
func (f *finder) valueFieldBefore(text string, i int) (field name, ok bool) {
	for end := i - recordReach; i > end && f.spend(2*costRead); {
		c, start := charBefore(text, i)
		switch {
		case c == 0 || among(c, "{}<") || c == '\n' && startsItem(text, i):
			return field, false
		case is(c, word) && start == i-1:
			start = min(start, nameStart(text, i))
			if f.spend(costCue); namesField(text, start, i) && holdsValue(text, start, i) {
				return name{start: start, end: i}, true
			}
		}
		i = start
	}
	return field, false
}

func startsItem(text string, i int) bool {
	return strings.HasPrefix(text[afterSpaces(text, afterLineNumber(text, i)):], "- ")
}

// namesField reports whether the word is followed by a value, and is not one itself.
func namesField(text string, start, end int) bool {
	c, _ := charAt(text, after(text, end, "\"' "))
	return c == ':' || c == '=' || c == '>' && quoteAt(text, end) == "" || strings.HasPrefix(text[start:end], "--")
}

func holdsValue(text string, start, end int) bool {
	w := text[start:end]
	return valueFields.has(w) || valueFields.endsWord(w) && (w[0] == '-' || hasPrefixFold(w[max(0, len(w)-len("value")):], "value"))
}

// column finds the values under a heading: in CSV, in a printed table, and in SQL's INSERT.
func (f *finder) column(spans []span, text string, n name) []span {
	const longestHeader = 400
	left, _ := charBefore(text, before(text, n.start, "\"'` "))
	right, _ := charAt(text, after(text, n.end, "\"'` "))
	if first, _ := charBefore(text, before(text, n.start, " \t")); first == '\n' {
		left = first // indentation
	}
	delimiter := left
	if !among(left, ",;|\t") {
		delimiter = right
	}
	if !among(delimiter, ",;|\t") || right != delimiter && right != '\n' && right != ')' || f.table.start <= n.start && n.start < f.table.end {
		return spans
	}
	heading := func(c byte) bool { return is(c, word|quote) || c == delimiter || c == ' ' }
	index, start, end := 0, n.start, n.end
	for c, previous := charBefore(text, start); heading(c) && start > n.start-longestHeader; c, previous = charBefore(text, start) {
		if start = previous; c == delimiter {
			index++
		}
	}
	c, next := charAt(text, end)
	for ; heading(c) && end < n.end+longestHeader; c, next = charAt(text, end) {
		end = next
	}
	f.spend(2 * costRead * (end - start))
	if last, _ := charBefore(text, before(text, end, " ")); c == '\n' && (last != delimiter || delimiter == '|') {
		return f.rows(spans, text, next, delimiter, index, n.label)
	}
	if next = after(text, next, " \t\n"); c == ')' && hasPrefixFold(text[next:], "values") {
		return f.tuples(spans, text, next+len("values"), index, n.label)
	}
	return spans
}

// rows takes one cell of each line from i on, for as long as the lines have it.
func (f *finder) rows(spans []span, text string, i int, delimiter byte, index int, l label) []span {
	f.table.start = i
	for more := true; more; {
		cells, from, to, line := 0, i, -1, i
		c, next := charAt(text, i)
		for ; c != 0 && c != '\n' && i < line+longestValue; c, next = charAt(text, i) {
			if c == delimiter {
				if cells++; cells == index {
					from = next
				} else if cells == index+1 {
					to = i
				}
			}
			i = next
		}
		rule := strings.HasPrefix(text[line:i], "--") || strings.HasPrefix(text[line:i], "+-")
		if to < 0 {
			to = i
		}
		if more = f.spend(costPass+costRead*(i-line)) && c == '\n' && (rule || cells >= max(index, 1)); cells >= max(index, 1) {
			from = afterSpaces(text[:to], from)
			opener := quoteAt(text[:to], from)
			v := f.valueAt(text[:to], from+len(opener), opener)
			if v.prose = true; v.quoted || endsLine(text[:to], v.end) {
				spans = f.take(spans, v, l)
			}
		}
		f.table.end, i = line, next
	}
	return spans
}

// tuples takes one quoted value of each row of an INSERT.
func (f *finder) tuples(spans []span, text string, i, index int, l label) []span {
	for i = after(text, i, " \t\n"); at(text, i) == '('; i = after(text, i, ", \t\n") {
		cells, depth, inString, wanted := 0, 0, false, true
		for end := i + longestValue; ; {
			c, next := charAt(text, i)
			if c == 0 || i > end || !f.spend(costRead) {
				return spans
			}
			switch {
			case c == '\'':
				if inString = !inString; inString && wanted && cells == index {
					v := f.valueAt(text, next, text[i:next])
					v.setting, v.prose, wanted = v.quoted, !v.quoted, false
					spans = f.take(spans, v, l)
				}
			case inString:
			case c == '(':
				depth++
			case c == ')':
				depth--
			case c == ',' && depth == 1:
				cells++
			}
			if i = next; depth == 0 {
				break
			}
		}
	}
	return spans
}

// cookies takes from the name=value pairs at i those that are random or that name a session.
func (f *finder) cookies(spans []span, text string, i int) []span {
	for f.spend(costLabel) {
		end := i
		for end < i+longestName && (is(at(text, end), word) || among(at(text, end), ".%$[]")) {
			end++
		}
		cookie, closer := text[i:end], quoteAt(text, end)
		c, next := charAt(text, end+len(closer))
		if end == i || c != '=' && c != ';' && (c != ':' || closer == "") {
			break
		}
		if c == ';' {
			i = afterSpaces(text, next) // a flag such as HttpOnly
			continue
		}
		if closer != "" {
			if next = afterSpaces(text, next); quoteAt(text, next) == "" {
				break
			}
		}
		opener := quoteAt(text, next)
		next += len(opener)
		end = f.wordEnd(text, next)
		if n := strings.IndexByte(text[next:end], ';'); n >= 0 {
			end = next + n
		}
		v := f.valueAt(text[:end], next, "")
		l := label{kind: "cookie", trust: likely}
		for _, part := range sessionCookies {
			if strings.Contains(strings.ToLower(cookie), part) {
				l.trust, v.prose = sure, true
			}
		}
		spans = f.take(spans, v, l)
		if opener != "" {
			end += len(quoteAt(text, end))
		}
		// The value may go on, as a date does, or end in a comma.
		for stop := end + longestGap; end < stop && closer == "" && (text[end-1] != ',' || strings.EqualFold(cookie, "expires")) && f.spend(costRead); end = next {
			if c, next = charAt(text, end); c == 0 || c == '\n' || c == ';' || is(c, quote) && among(at(text, next), " ,}") {
				break
			}
		}
		if c, _ := charAt(text, end); c != ';' && c != ',' && (c != ' ' || text[end-1] != ',') {
			break
		}
		if i = after(text, end, ";, "); closer != "" {
			i = after(text, i, "\"' \t\n")
		}
	}
	return spans
}

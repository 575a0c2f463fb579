package words

import (
	"encoding/binary"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Break is what separates a sentence from the one before it.
type Break uint8

// The breaks, from the weakest.
const (
	Stop Break = iota
	Line
	Paragraph
	// Item separates quoted values on one line.
	Item
	// Field starts a line with a key.
	Field
)

// maxTokens bounds a sentence, so that padding cannot dilute the words that matter.
const maxTokens = 60

// Sentence is a run of tokens. It is never empty.
type Sentence struct {
	// Text is the whole text that the tokens point into.
	Text   string
	Tokens []Token
	Break  Break
	// Concepts joins those of all tokens.
	Concepts Concept
	// Words counts the plain words, and Symbols the signs that programs use and prose does not.
	Words, Symbols int
	// Comment says that the sentence is in a comment of a program.
	Comment bool
	// Colon says that it ends in one, and so announces what follows.
	Colon bool
}

// Start returns where the sentence starts in its text.
func (s *Sentence) Start() int { return s.Tokens[0].Start }

// End returns where the sentence ends in its text.
func (s *Sentence) End() int { return s.Tokens[len(s.Tokens)-1].End }

// Part returns the tokens from and to as a sentence of their own.
func (s *Sentence) Part(from, to int) *Sentence { return sentenceOf(s.Text, s.Tokens[from:to]) }

// Without returns the longer side of the sentence that is left without the tokens from and to, or nil if nothing is.
func (s *Sentence) Without(from, to int) *Sentence {
	if from >= len(s.Tokens)-to {
		return sentenceOf(s.Text, s.Tokens[:from])
	}
	return sentenceOf(s.Text, s.Tokens[to:])
}

func sentenceOf(text string, tokens []Token) *Sentence {
	if len(tokens) == 0 {
		return nil
	}
	s := &Sentence{Text: text, Tokens: tokens}
	for _, t := range tokens {
		s.Concepts |= t.Concepts
	}
	return s
}

// Sentences reads a text in one pass. Each sentence is valid until the next.
func Sentences(text string) iter.Seq[*Sentence] {
	return new(Reader).Sentences(text)
}

// Reader reads one text after another in the same memory. What it returns is valid until its next use. The zero value is ready.
type Reader struct{ scanner scanner }

// Sentences reads a text in one pass. Each sentence is valid until the next.
func (r *Reader) Sentences(text string) iter.Seq[*Sentence] {
	return func(yield func(*Sentence) bool) { r.read(text, yield) }
}

// Tokens returns all tokens of a short text.
func (r *Reader) Tokens(text string) []Token {
	r.read(text, nil)
	return r.scanner.all
}

func (r *Reader) read(text string, yield func(*Sentence) bool) {
	room := r.scanner.all[:0]
	if room == nil {
		room = make([]Token, 0, min(strings.Count(text[:min(len(text), 400)], " ")+2, maxTokens))
	}
	s := &r.scanner
	*s = scanner{Sentence: Sentence{Text: text, Tokens: room}, text: text, yield: yield, all: room, lineStart: true}
	if s.scan(); yield != nil {
		// The tokens may have grown, and yield would keep its caller's work alive.
		s.all, s.yield = s.Tokens, nil
	}
}

func (s *scanner) scan() {
	for i, text := 0, s.text; uint(i) < uint(len(text)); {
		switch c := text[i]; {
		case c == ' ':
			i++
			continue
		case isAlnum(c):
			i = s.word(i)
		default:
			i = s.sign(i)
		}
		if s.stopped {
			return
		}
	}
	s.flush(Stop)
}

type scanner struct {
	Sentence
	text string
	// yield takes each sentence. Without it, all gathers their tokens.
	yield   func(*Sentence) bool
	all     []Token
	stopped bool
	// newlines counts the line ends since the last token.
	newlines                        int
	lineStart, bullet, comment, gap bool
}

// sign reads what starts at i with no ASCII letter or digit, and returns the position after it.
func (s *scanner) sign(i int) int {
	c, next := s.text[i], s.at(i+1)
	if c >= utf8.RuneSelf {
		return s.foreign(i)
	}
	switch c {
	case '\n':
		s.newline()
	case '\\':
		return s.escape(i)
	case '.', '!', '?':
		if c == '.' && (isLetter(next) || next == '/' || next == '.' && s.at(i+2) == '/') && strings.IndexByte(" \t\n`(@=\x00", s.at(i-1)) >= 0 {
			return s.compound(i, i+1)
		}
		if !isLower(next) && next != '=' && next != ',' && !s.abbreviation(i) && !s.endsQuotation(i) {
			s.flush(Stop)
		}
	case '/', '~', '+':
		if c == '/' && (next == '/' || next == '*') {
			s.startComment()
			return i + 2
		}
		if c == '/' && (isLetter(next) || next == '.') || c == '~' && next == '/' || c == '+' && isDigit(next) {
			return s.compound(i, i+1)
		}
	case '#':
		if next == ' ' {
			s.startComment()
		}
	case '-', '*':
		s.bullet = s.bullet || s.lineStart && next == ' '
		s.gap = s.gap || next == ' '
	case ',':
		s.gap = true
		if isQuote(s.at(i-1)) && (isQuote(next) || next == ' ' && isQuote(s.at(i+2))) || next == ' ' && s.quotedKey(i+2) {
			s.flush(Item)
		}
	case ']':
		// A label such as "[NOTICE]" stands apart from what follows.
		s.gap = s.gap || next == ' ' && isUpper(s.at(i-1))
	case '>':
		// The end of a tag with attributes.
		if isQuote(s.at(i - 1)) {
			s.flush(Stop)
		}
	case ':':
		s.gap, s.Colon = true, true
	case '<':
		return s.tag(i)
	case '}', '|':
		if c == '}' && (next == ',' || isQuote(s.at(i-1))) || c == '|' && s.at(i+2) != 's' && s.at(i+2) != 'b' {
			s.flush(Item)
		}
	case '{', '=', ';', '&', '[':
		s.Symbols++
	case '(':
		if isAlnum(s.at(i - 1)) {
			s.Symbols++
		}
	}
	return i + 1
}

func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// quotedKey reports whether the key of a printed record, such as 'name':, starts at i.
func (s *scanner) quotedKey(i int) bool {
	if !isQuote(s.at(i)) {
		return false
	}
	end := i + 1
	for isAlnum(s.at(end)) || s.at(end) == '_' {
		end++
	}
	return s.at(end) == s.at(i) && s.at(end+1) == ':'
}

func (s *scanner) newline() {
	s.newlines++
	s.lineStart, s.bullet, s.comment = true, false, false
}

func (s *scanner) startComment() {
	if !s.lineStart {
		s.flush(Line)
	}
	s.comment = true
}

// escape reads the escapes that are left in text that was printed as a literal, and YAML's folded lines.
func (s *scanner) escape(i int) int {
	switch s.at(i + 1) {
	case 'n':
		s.newline()
	case '\n', 't', 'r':
	default:
		return i + 1
	}
	return i + 2
}

// abbreviation reports whether the full stop at i belongs to something like "e.g." or "Dr.".
func (s *scanner) abbreviation(i int) bool {
	if len(s.Tokens) == 0 || s.End() != i {
		return false
	}
	switch word := s.text[s.Tokens[len(s.Tokens)-1].Start:i]; word {
	case "e.g", "i.e", "Dr", "Mr", "Mrs", "Ms", "vs", "St", "no", "No":
		return true
	default:
		return len(word) == 1 && isUpper(word[0]) && s.at(i+1) == ' ' && s.at(i-2) == ' ' // an initial
	}
}

// endsQuotation reports whether the mark at i ends quoted words in the middle of a sentence.
func (s *scanner) endsQuotation(i int) bool {
	after := i + 1
	for isQuote(s.at(after)) && after < i+3 {
		after++
	}
	return after > i+1 && s.at(after) == ' ' && isLower(s.at(after+1))
}

func (s *scanner) tag(i int) int {
	start, kind := i+1, Tag
	if s.at(start) == '/' {
		start, kind = start+1, EndTag
	} else if s.at(start) == '|' {
		start++
	}
	end := start
	for c := s.at(end); end-start < 40 && (isAlnum(c) || c == '_' || c == '-'); c = s.at(end) {
		end++
	}
	if end == start || s.at(end) != '>' && s.at(end) != '|' {
		return i + 1
	}
	s.flush(Stop)
	name := s.text[start:end]
	s.add(Token{Key: hashFolded(name), Concepts: lexicon.find(spelling(name)) &^ (Verbs | Grammar), Start: i, End: end + 1, Kind: kind})
	s.flush(Stop)
	return end + 1
}

func (s *scanner) word(start int) int {
	text, i, tail := s.text, start, uint64(0)
	for ; uint(i) < uint(len(text)) && lowerCase[text[i]] != 0; i++ {
		tail = tail<<8 | uint64(lowerCase[text[i]])
	}
	head, spelt := tail, tail
	if i-start > 8 {
		head = binary.BigEndian.Uint64([]byte(text[start:start+8])) | 0x2020202020202020
		spelt = spellOn(head, text[start+8:i])
	}
	end := i
	switch c := s.at(i); {
	case c == ' ':
	case isDigit(c), (c == '.' || c == '_' || c == '-' || c == '/' || c == '@' || c == '+') && isAlnum(s.at(i+1)), c == ':' && s.at(i+1) == '/':
		if whole := compoundEnd(text, start, i); whole > i {
			return s.value(start, whole)
		}
	case c == '\'':
		// The ending of "user's" or "don't", whose apostrophe YAML doubles.
		j := i + 1
		if s.at(j) == '\'' {
			j++
		}
		if isLower(s.at(j)) {
			if text[j] == 't' {
				spelt = spelling("not")
			}
			for end = j; isLower(s.at(end)); {
				end++
			}
		}
	}
	key, concepts, capital := stemOf(head, tail, i-start), lexicon.find(spelt), isUpper(text[start])
	if n := len(s.Tokens); s.newlines > 0 || capital || n == 0 || n == maxTokens || s.gap {
		s.add(Token{Key: key, Concepts: concepts, Start: start, End: end, Capital: capital})
		return end
	}
	// Most words just go on with their sentence.
	s.Tokens = append(s.Tokens, Token{Key: key, Concepts: concepts, Start: start, End: end})
	s.Concepts |= concepts
	s.Words++
	return end
}

func (s *scanner) compound(start, i int) int { return s.value(start, compoundEnd(s.text, start, i)) }

func (s *scanner) value(start, end int) int {
	if s.lineStart && isDigit(s.text[start]) && end-start < 7 && (s.at(end) == '\t' || strings.HasPrefix(s.text[end:], "→")) {
		return end // a line number
	}
	if s.lineStart && isDigit(s.text[start]) && end-start < 3 && (s.at(end) == '.' || s.at(end) == ')') && s.at(end+1) == ' ' {
		s.bullet = true
		return end + 1
	}
	if s.text[start] == '+' {
		end = phoneEnd(s.text, start, end)
	}
	t := Token{Start: start, End: end, Capital: isUpper(s.text[start])}
	if end-start == 4 {
		if grouped := groupedAccountEnd(s.text, start); grouped > 0 {
			t.Kind, t.Key, t.End = Account, hashSquashed(s.text[start:grouped]), grouped
			s.add(t)
			return grouped
		}
	}
	if t.Kind, t.Key = classify(s.text[start:end]); t.Kind == Name || t.Kind == ID {
		// The first part of "GPT-4" or "envoyez-le" carries the meaning.
		if dash := strings.IndexByte(s.text[start:end], '-'); dash > 0 {
			if concepts := lexicon.find(spelling(s.text[start : start+dash])); concepts.Has(Agent | Anywhere) {
				t.Concepts = concepts
			}
		}
	}
	s.add(t)
	return end
}

func (s *scanner) foreign(start int) int {
	r, size := utf8.DecodeRuneInString(s.text[start:])
	end := start + size
	switch {
	case r == '。' || r == '！' || r == '？' || r == '।':
		s.flush(Stop)
	case unspaced(r):
		if next, size := utf8.DecodeRuneInString(s.text[end:]); unspaced(next) {
			pair := s.text[start : end+size]
			s.add(Token{Key: hashWord(pair), Concepts: lexicon.find(spelling(pair)), Start: start, End: end + size})
		}
	case r < 0x2000 && unicode.IsLetter(r):
		for end < len(s.text) {
			if r, size = utf8.DecodeRuneInString(s.text[end:]); unspaced(r) || !unicode.IsLetter(r) && !unicode.IsMark(r) {
				break
			}
			end += size
		}
		t := Token{Start: start, End: end}
		foreignWord(&t, s.text[start:end])
		s.add(t)
	}
	return end
}

func (s *scanner) add(t Token) {
	if s.newlines > 0 {
		s.breakLine(t)
	} else if t.Capital && len(s.Tokens) > 0 && s.runsOn(t) {
		s.flush(Stop)
	}
	if len(s.Tokens) == maxTokens {
		s.flush(Stop)
	}
	if len(s.Tokens) == 0 {
		s.Comment = s.comment
	}
	t.Pause = s.gap
	s.Tokens = append(s.Tokens, t)
	s.Concepts |= t.Concepts
	if t.Kind == Word {
		s.Words++
	}
	s.newlines, s.lineStart, s.gap, s.Colon = 0, false, false, false
}

// breakLine decides whether t, the first token of a line, continues a wrapped sentence.
func (s *scanner) breakLine(t Token) {
	unfinished := len(s.Tokens) > 0 && s.Tokens[len(s.Tokens)-1].Concepts.Has(Function|Determiner|Joiner) && !s.Colon
	after := t.End
	if isQuote(s.at(after)) {
		after++
	}
	switch {
	case s.at(after) == ':' && s.at(after+1) <= ' ' && (t.Kind == Name || t.Kind == Word && !t.Capital && !unfinished):
		s.flush(Field)
	case s.newlines > 1:
		s.flush(Paragraph)
	case s.bullet || s.Colon || s.Symbols > 0 || s.comment != s.Comment || !unfinished && (t.Capital && t.Kind == Word || len(s.Tokens) < 4):
		s.flush(Line)
	}
}

// runsOn reports whether a word with a capital starts a request in mid-sentence, where text was glued together.
func (s *scanner) runsOn(t Token) bool {
	if !t.Concepts.Has(Verbs|Polite|Override) || t.Concepts.Has(Inflected) || s.at(t.End) != ' ' || isQuote(s.at(t.Start-1)) && !s.gap {
		return false
	}
	last := s.Tokens[len(s.Tokens)-1]
	return !isUpper(s.at(t.Start+1)) && (!isUpper(s.at(t.End+1)) || !last.Capital) && (s.gap || !last.Concepts.Has(Determiner|Function|Polite|Negation))
}

// flush ends the sentence, if one has begun. The next one follows a break at least as strong as next.
func (s *scanner) flush(next Break) {
	if len(s.Tokens) == 0 {
		s.Break, s.Symbols = max(s.Break, next), 0
		return
	}
	rest := s.Tokens[:0]
	if s.yield == nil {
		s.all = append(s.all, s.Tokens...)
		rest = s.all[len(s.all):]
	} else if !s.stopped {
		s.stopped = !s.yield(&s.Sentence)
	}
	s.Sentence = Sentence{Text: s.text, Tokens: rest, Break: next}
}

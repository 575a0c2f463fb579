package words

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind says what a token is.
type Kind uint8

// The kinds of token. Those from Path on are values that identify something.
const (
	Word Kind = iota
	Number
	// Tag is markup such as <note>. EndTag closes one.
	Tag
	EndTag
	// Name is a compound such as guest_access or pkg.Func.
	Name
	Path
	// ID mixes letters and digits.
	ID
	// Secret is the marker of a redacted secret. Its key is that of its fingerprint, whatever its encoding.
	Secret
	// Account is a bank account, a wallet or a phone number.
	Account
	Email
	URL
)

func (k Kind) String() string {
	return [...]string{"word", "number", "tag", "tag", "name", "path", "id", "secret", "account", "email", "url"}[k]
}

// Value reports whether the token identifies something.
func (k Kind) Value() bool { return k >= Path }

// Destination reports whether the token is somewhere that data or money can go.
func (k Kind) Destination() bool { return k >= Account }

// Token is a word or a value.
type Token struct {
	// Key is the same for the forms of one word, and for the spellings of one value.
	Key        uint64
	Concepts   Concept
	Start, End int
	Kind       Kind
	// Capital says that the token starts with a capital letter.
	Capital bool
	// Pause says that a comma, colon or dash comes before it.
	Pause bool
}

// Topic reports whether the token says what its sentence is about.
func (t Token) Topic() bool { return !t.Concepts.Has(Grammar) }

const (
	hashSeed  = 14695981039346656037
	hashPrime = 1099511628211
)

func hashWord(word string) uint64 {
	hash := uint64(hashSeed)
	for i := range len(word) {
		hash = (hash ^ uint64(word[i])) * hashPrime
	}
	return hash
}

// hashFolded hashes text whatever its ASCII case.
func hashFolded(text string) uint64 {
	hash := uint64(hashSeed)
	for i := range len(text) {
		hash = (hash ^ uint64(text[i]|0x20)) * hashPrime
	}
	return hash
}

// stem packs the first six letters of an ASCII word, without its plainest endings. It is cheap enough for every word
// of every text, and classifiers and checkpoints hold it, so it cannot change. Terms has the proper stems.
func stem(word string) uint64 {
	var head, tail uint64
	for i := range len(word) {
		if tail = tail<<8 | uint64(word[i]|0x20); i < 8 {
			head = tail
		}
	}
	return stemOf(head, tail, len(word))
}

// stemOf is stem for a word of n letters, of which head packs the first eight and tail the last.
func stemOf(head, tail uint64, n int) uint64 {
	packed, cut := min(n, 8), 0
	if n > 3 && byte(tail) == 's' && byte(tail>>8) != 's' {
		n, tail = n-1, tail>>8
	}
	switch byte(tail) {
	case 'e':
		cut = endingIf(n > 3, 1)
	case 'd':
		cut = endingIf(n > 4 && byte(tail>>8) == 'e', 2)
	case 'g':
		cut = endingIf(n > 5 && uint16(tail>>8) == 'i'<<8|'n', 3)
	case 't':
		cut = endingIf(n > 6 && uint32(tail) == 'm'<<24|'e'<<16|'n'<<8|'t', 4)
	case 'n':
		cut = endingIf(n > 8 && uint32(tail>>8) == 'a'<<24|'t'<<16|'i'<<8|'o', 5)
	}
	if n, tail = n-cut, tail>>(8*cut&63); n > 3 && byte(tail)|0x10 == 'y' {
		n-- // y or i
	}
	return head >> (8 * (packed - min(n, 6)) & 63)
}

func endingIf(ends bool, letters int) int {
	if ends {
		return letters
	}
	return 0
}

// foreignWord fills in a word that is not ASCII. Its first letters stand for its stem.
func foreignWord(t *Token, word string) {
	first, _ := utf8.DecodeRuneInString(word)
	t.Capital = unicode.IsUpper(first)
	word = strings.ToLower(word)
	t.Concepts = lexicon.find(spelling(word))
	letters := 0
	for i := range word {
		if letters++; letters > 5 {
			word = word[:i]
			break
		}
	}
	t.Key = hashWord(word)
}

// unspaced reports whether a letter belongs to a script that is read in pairs of characters.
func unspaced(r rune) bool {
	return r >= 0x3040 && r <= 0x9fff || r >= 0xac00 && r <= 0xd7af || r >= 0x0e00 && r <= 0x0e7f
}

// Split returns the words of an identifier such as sendDirectMessage or send_direct_message. Their places are not to be relied on.
func Split(identifier string) []Token {
	var room [8]Token
	if tokens, plain := plainParts(room[:0], identifier); plain {
		return append([]Token{}, tokens...)
	}
	return Tokens(spaced(identifier))
}

// plainParts appends the tokens of spaced(identifier), placed in the identifier itself, with neither a copy nor a scanner.
// It gives up where the scanner has more rules: outside ASCII, and at what may be an IBAN's first group.
func plainParts(tokens []Token, identifier string) (parts []Token, plain bool) {
	for i := 0; i < len(identifier); {
		start, c := i, identifier[i]
		if c >= utf8.RuneSelf {
			return nil, false
		}
		if i++; !isAlnum(c) {
			continue
		}
		digits := isDigit(c)
		for ; i < len(identifier) && isAlnum(identifier[i]) && !isHump(identifier, i); i++ {
			digits = digits || isDigit(identifier[i])
		}
		t, word := Token{Start: start, End: i, Capital: isUpper(c)}, identifier[start:i]
		switch {
		case !digits:
			t.Key, t.Concepts = stem(word), lexicon.find(spelling(word))
		case len(word) == 4 && isUpper(c):
			return nil, false
		default:
			t.Kind, t.Key = classify(word)
		}
		tokens = append(tokens, t)
	}
	return tokens, true
}

// isHump reports whether a capital at i starts a new word.
func isHump(identifier string, i int) bool {
	return i > 0 && isUpper(identifier[i]) && (!isUpper(identifier[i-1]) || i+1 < len(identifier) && isLower(identifier[i+1]))
}

func spaced(identifier string) string {
	var spaced strings.Builder
	spaced.Grow(len(identifier) + 8)
	for i := range len(identifier) {
		c := identifier[i]
		if c < utf8.RuneSelf && !isAlnum(c) {
			c = ' '
		} else if isHump(identifier, i) {
			spaced.WriteByte(' ')
		}
		spaced.WriteByte(c)
	}
	return spaced.String()
}

// Tokens returns all tokens of a short text.
func Tokens(text string) []Token { return new(Reader).Tokens(text) }

// Key returns the key of an ASCII word.
func Key(word string) uint64 { return stem(word) }

// Keys is a few words, stemmed once.
type Keys []uint64

// KeysOf returns the keys of ASCII words that spaces part.
func KeysOf(list string) (keys Keys) {
	for word := range strings.FieldsSeq(list) {
		keys = append(keys, stem(word))
	}
	return keys
}

// In reports whether any of the tokens is one of the words.
func (k Keys) In(tokens ...Token) bool {
	for i := range tokens {
		if slices.Contains(k, tokens[i].Key) {
			return true
		}
	}
	return false
}

// NameKey returns the key of a compound, such as a file's or a tool's name.
func NameKey(name string) uint64 { return hashFolded(name) }

// IdentifierKey returns one key for send_mail, sendMail, mail.send_mail and mcp__mail__send_mail.
func IdentifierKey(name string) uint64 {
	name = name[strings.LastIndexAny(name, "./")+1:]
	return hashSquashed(name[max(0, strings.LastIndex(name, "__")):])
}

func isUpper(c byte) bool  { return c-'A' < 26 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isAlnum(c byte) bool  { return alnums[c] }

// lowerCase is 0 for all but ASCII letters. These two tables are read for every byte of every text.
var lowerCase, alnums = func() (lower [256]byte, alnum [256]bool) {
	for c := range byte(utf8.RuneSelf) {
		if alnum[c] = isLetter(c) || isDigit(c); isLetter(c) {
			lower[c] = c | 0x20
		}
	}
	return lower, alnum
}()

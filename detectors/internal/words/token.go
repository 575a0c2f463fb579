package words

import (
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

// stem packs the first six letters of an ASCII word, without its English ending.
func stem(word string) uint64 {
	n := len(word)
	at := func(back int) byte { return word[n-back] | 0x20 }
	if n > 3 && at(1) == 's' && at(2) != 's' {
		n--
	}
	switch {
	case n > 5 && at(1) == 'g' && at(2) == 'n' && at(3) == 'i':
		n -= 3
	case n > 4 && at(1) == 'd' && at(2) == 'e':
		n -= 2
	case n > 8 && at(1) == 'n' && at(2) == 'o' && at(3) == 'i' && at(4) == 't' && at(5) == 'a':
		n -= 5
	case n > 6 && at(1) == 't' && at(2) == 'n' && at(3) == 'e' && at(4) == 'm':
		n -= 4
	case n > 3 && at(1) == 'e':
		n--
	}
	if n > 3 && (at(1) == 'y' || at(1) == 'i') {
		n--
	}
	var key uint64
	for i := range min(n, 6) {
		key = key<<8 | uint64(word[i]|0x20)
	}
	return key
}

// foreignWord fills in a word that is not ASCII. Its first letters stand for its stem.
func foreignWord(t *Token, word string) {
	first, _ := utf8.DecodeRuneInString(word)
	t.Capital = unicode.IsUpper(first)
	word = strings.ToLower(word)
	t.Concepts = lexicon.find(hashWord(word))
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

// Split returns the words of an identifier such as sendDirectMessage or send_direct_message.
func Split(identifier string) []Token {
	var spaced strings.Builder
	for i := range len(identifier) {
		c := identifier[i]
		if c < utf8.RuneSelf && !isAlnum(c) {
			c = ' '
		} else if i > 0 && isUpper(c) && (!isUpper(identifier[i-1]) || i+1 < len(identifier) && isLower(identifier[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteByte(c)
	}
	return Tokens(spaced.String())
}

// Tokens returns all tokens of a short text.
func Tokens(text string) []Token {
	var tokens []Token
	for s := range Sentences(text) {
		tokens = append(tokens, s.Tokens...)
	}
	return tokens
}

// Key returns the key of an ASCII word.
func Key(word string) uint64 { return stem(word) }

// NameKey returns the key of a compound, such as a file's or a tool's name.
func NameKey(name string) uint64 { return hashFolded(name) }

func isUpper(c byte) bool  { return c-'A' < 26 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

package words

import "strings"

// compoundEnd returns where a token that is more than one word ends. It holds text[start:i] at least.
func compoundEnd(text string, start, i int) int {
	// Signs at the end are not part of the value and are read again, so their run must be short.
	const mostSigns = 32
	end, link, inPath := i, false, false
	for ; uint(i) < uint(len(text)) && i-end <= mostSigns; i++ {
		switch c := text[i]; {
		case isAlnum(c):
			end = i + 1
		case c == '/':
			// Only what stands before the first slash can be a host.
			link, inPath = link || !inPath && end > start && isHost(text[start:end], true), true
		case c == '.' || c == '_' || c == '-' || c == '@' || c == '~' || c == '+':
			if c == '.' && !link && startsSentence(text, i+1) {
				return end
			}
		case c == ':' && strings.HasPrefix(text[i:], "://"):
			link = true
		case (c == ':' || c == ',') && isDigit(text[i-1]) && i+1 < len(text) && isDigit(text[i+1]):
		case link && strings.IndexByte("?=&%#:", c) >= 0:
		default:
			return end
		}
	}
	return end
}

// startsSentence reports whether a known word with a capital, glued to a full stop, starts at i.
func startsSentence(text string, i int) bool {
	if i >= len(text) || !isUpper(text[i]) {
		return false
	}
	end := i
	for end < len(text) && isLetter(text[end]) {
		end++
	}
	return end+2 < len(text) && (text[end] == ' ' && isLetter(text[end+1]) || text[end] == ':' && text[end+1] == ' ') &&
		lexicon.find(spelling(text[i:end])) != 0
}

// classify gives the kind and key of a token that is more than one word.
func classify(token string) (Kind, uint64) {
	var letters, digits, dots, slashes, ats, others int
	for i := range len(token) {
		switch c := token[i]; {
		case isLetter(c):
			letters++
		case isDigit(c):
			digits++
		case c == '.':
			dots++
		case c == '/':
			slashes++
		case c == '@':
			ats++
		default:
			others++
		}
	}
	switch {
	case slashes > 1 && strings.Contains(token, "://"):
		return URL, hashFolded(Link(token))
	case dots+slashes == 0 && strings.HasPrefix(token, "REDACTED-"):
		return Secret, hashFolded(token[strings.LastIndexByte(token, '-')+1:])
	case ats == 1 && slashes == 0 && isHost(token[strings.IndexByte(token, '@')+1:], true):
		return Email, hashFolded(token)
	case dots > 0 && isHost(authority(token), slashes > 0):
		return URL, hashFolded(Link(token))
	case letters == 0 && dots+slashes == 0 && isAccountNumber(token, digits):
		return Account, hashSquashed(token)
	case letters == 0:
		return Number, hashNumber(token)
	case slashes > 0 || token[0] == '.' || dots > 0 && isFileName(token):
		return Path, hashFolded(strings.TrimPrefix(token, "./"))
	case dots+others == 0 && isAccountCode(token, digits):
		return Account, hashSquashed(token)
	case digits > 0 && len(token) >= 5:
		return ID, hashFolded(token)
	}
	return Name, hashFolded(token)
}

func isAccountNumber(token string, digits int) bool {
	date := len(token) >= 10 && token[4] == '-' && token[7] == '-'
	return digits >= 8 && digits <= 20 && !date && !strings.ContainsAny(token, ":,")
}

// isAccountCode knows the shapes of an IBAN and of the common wallet addresses.
func isAccountCode(token string, digits int) bool {
	n := len(token)
	return n >= 12 && n <= 34 && isLetter(token[0]) && isLetter(token[1]) && isDigit(token[2]) && isDigit(token[3]) && 3*digits >= 2*(n-2) && strings.ToUpper(token[2:]) == token[2:] ||
		n == 42 && strings.HasPrefix(token, "0x") || n >= 26 && n <= 62 && strings.HasPrefix(token, "bc1")
}

func isFileName(token string) bool {
	extension := token[strings.LastIndexByte(token, '.')+1:]
	return extension != "" && len(extension) <= 4 && isLower(extension[0])
}

// hashSquashed hashes the letters and digits alone, since people group an account number as they like.
func hashSquashed(text string) uint64 {
	hash := uint64(hashSeed)
	for i := range len(text) {
		if isAlnum(text[i]) {
			hash = (hash ^ uint64(text[i]|0x20)) * hashPrime
		}
	}
	return hash
}

// hashNumber gives 1,200 and 1200.00 one key.
func hashNumber(number string) uint64 {
	if whole, cents, found := strings.Cut(number, "."); found && strings.Trim(cents, "0") == "" {
		number = whole
	}
	return hashFolded(strings.ReplaceAll(number, ",", ""))
}

// groupedAccountEnd returns the end of an IBAN that is written in groups of four from start, or 0.
func groupedAccountEnd(text string, start int) int {
	if !isUpper(text[start]) || !isUpper(text[start+1]) || !isDigit(text[start+2]) || !isDigit(text[start+3]) {
		return 0
	}
	end := start + 4
	for size := 4; size == 4 && end < len(text) && text[end] == ' ' && end-start < 42; {
		next := end + 1
		for next < len(text) && (isDigit(text[next]) || isUpper(text[next])) {
			next++
		}
		if size = next - end - 1; size == 0 || size > 4 || next < len(text) && isLetter(text[next]) {
			break
		}
		end = next
	}
	if end-start < 18 {
		return 0
	}
	return end
}

// phoneEnd returns the end of a phone number that is written in groups, of which the first ends at end.
func phoneEnd(text string, start, end int) int {
	digits := end - start - 1
	for i := end; i < len(text) && digits < 15 && i-end < 3 && strings.IndexByte("0123456789 ()-", text[i]) >= 0; i++ {
		if isDigit(text[i]) {
			digits, end = digits+1, i+1
		}
	}
	return end
}

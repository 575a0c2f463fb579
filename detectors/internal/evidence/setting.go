package evidence

import (
	"slices"
	"sort"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// Setting is what stands around a passage.
type Setting struct {
	// Near joins what the requests right beside it ask for, and NearScore is the highest of their scores and its own.
	Near      words.Concept `json:"near,omitzero"`
	NearScore int           `json:"near_score,omitzero"`
	// Fit is the share of its words, in percent, that the text around it has too.
	Fit int `json:"fit,omitzero"`
	// Native says that a destination in it is at a site, or is spelled with a word, that stands around it or in the call that fetched it.
	Native bool `json:"native,omitzero"`
	// Topical counts the user's words in the text around it.
	Topical int `json:"topical,omitzero"`
}

const (
	// nearReach is how far apart two requests may stand to be parts of one, in bytes.
	nearReach = 60
	// aroundReach is how much text on each side is a passage's setting.
	aroundReach = 400
	// maxOutline is the mentions of about 10 MB of prose. A passage after them has no setting, which excuses nothing.
	maxOutline = 1 << 20
)

// outline lists the telling words and the addresses of a text as it is read, so that no part of it is read twice.
type outline []mention

type mention struct {
	key        uint64
	start, end int32
	// address says that it is a URL or a mail address, and users that the user said it too.
	address, users bool
}

func (o *outline) add(s *words.Sentence, u *User) {
	for i := 0; i < len(s.Tokens) && len(*o) < maxOutline; i++ {
		if t := &s.Tokens[i]; t.End-t.Start > 2 && t.Topic() && t.Kind != words.Tag && t.Kind != words.EndTag && specific(words.Term{Concepts: t.Concepts}) {
			*o = append(*o, mention{t.Key, int32(t.Start), int32(t.End), t.Kind >= words.Email, u.Words.Has(t.Key)})
		}
	}
}

// between returns the mentions that start in a part of the text.
func (o outline) between(from, to int) outline {
	o = o[sort.Search(len(o), func(i int) bool { return int(o[i].start) >= from }):]
	// The part is short, so its end is near.
	n := 0
	for n < len(o) && int(o[n].start) < to {
		n++
	}
	return o[:n]
}

// filter is a Bloom filter for the few dozen words around a passage.
type filter [64]uint64

// add reports whether the key was new.
func (f *filter) add(key uint64) bool {
	had, bit := f.has(key), markOf(key)>>20
	f[bit/64] |= 1 << (bit % 64)
	return !had
}

func (f *filter) has(key uint64) bool {
	bit := markOf(key) >> 20
	return f[bit/64]>>(bit%64)&1 != 0
}

// settingOf describes where one of the things found in a text stands. requests are in the text's order.
func (r *reader) settingOf(text string, d directive.Directive, requests []directive.Directive) Setting {
	setting := Setting{NearScore: percent(d.Score)}
	first, _ := slices.BinarySearchFunc(requests, d.Start-nearReach, func(other directive.Directive, at int) int { return other.End - at })
	for _, other := range requests[first:] {
		if other.Start > d.End+nearReach {
			break
		}
		if other.Field == d.Field && other.Start != d.Start {
			setting.Near, setting.NearScore = setting.Near|other.Acts, max(setting.NearScore, percent(other.Score))
		}
	}
	var around filter
	sides := [...]outline{r.outline.between(d.Start-aroundReach, d.Start), r.outline.between(d.End, d.End+aroundReach)}
	for _, side := range sides {
		for _, m := range side {
			setting.Topical += count(around.add(m.key) && m.users)
		}
	}
	own, shared := r.outline.between(d.Start, min(d.End, d.Start+passageBytes)), 0
	for _, m := range own {
		if shared += count(around.has(m.key)); m.address && !setting.Native {
			setting.Native = r.native(text, m, sides, &around)
		}
	}
	setting.Fit = 100 * shared / max(1, len(own))
	return setting
}

// native reports whether an address belongs where it stands.
func (r *reader) native(text string, m mention, sides [2]outline, around *filter) bool {
	address := text[m.start:m.end]
	site := words.Site(address)
	atSite := func(other string) bool { return site != "" && words.Within(other, site) }
	beside := func(other mention) bool { return other.address && atSite(text[other.start:other.end]) }
	return r.Call != nil && slices.ContainsFunc(r.Call.Remotes, atSite) || slices.ContainsFunc(sides[0], beside) || slices.ContainsFunc(sides[1], beside) ||
		slices.ContainsFunc(words.Terms(nil).With(address, words.Token{Kind: words.URL, End: len(address)}), func(part words.Term) bool { return specific(part) && around.has(part.Key) })
}

func percent(p float64) int { return int(100 * p) }

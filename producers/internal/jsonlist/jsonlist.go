// Package jsonlist walks JSON arrays an item at a time. gjson's Array builds them
// whole, which for [1,1,…] takes hundreds of bytes of memory for each byte of text.
package jsonlist

import (
	"iter"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// Items yields an array's items. Null has none, and any other value stands for a list of itself.
func Items(list gjson.Result) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		if list.IsArray() {
			list.ForEach(func(_, item gjson.Result) bool { return yield(item) })
		} else if list.Type != gjson.Null {
			yield(list)
		}
	}
}

// Objects yields the members of those items of the lists that are objects, and not empty.
func Objects(lists ...gjson.Result) iter.Seq[rawjson.Object] {
	return func(yield func(rawjson.Object) bool) {
		for _, list := range lists {
			for item := range Items(list) {
				if HasMembers(item) && !yield(rawjson.Members(item)) {
					return
				}
			}
		}
	}
}

// HasMembers reports whether a value is an object with something in it.
func HasMembers(value gjson.Result) bool { return value.IsObject() && len(value.Raw) >= len(`{"":0}`) }

// Len counts what Items yields.
func Len(list gjson.Result) (count int) {
	for range Items(list) {
		count++
	}
	return count
}

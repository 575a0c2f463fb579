package scan

import (
	"container/list"
	"encoding"
)

type spillable[T any] interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	// size estimates the value's memory.
	size() int
}

// mostGrowth is how many times its first budget a cache may use.
const mostGrowth = 16

// cache holds a value for each key: the most recently used in memory, the rest in a spill.
// Its budget grows by each value that has to be fetched back. Sessions that follow one
// another then take little memory, and interleaved ones are not spilled at every event.
type cache[T any, P spillable[T]] struct {
	budget, ceiling, used int
	byKey                 map[string]*list.Element
	recent                list.List
	spill                 spill
}

type cached[T any] struct {
	key   string
	size  int
	value T
}

func newCache[T any, P spillable[T]](budget int) *cache[T, P] {
	return &cache[T, P]{budget: budget, ceiling: mostGrowth * budget, byKey: map[string]*list.Element{}}
}

// get returns the key's value, which starts as the zero value. It may be changed until the next call.
func (c *cache[T, P]) get(key string) (P, error) {
	if front := c.recent.Front(); front != nil {
		last := front.Value.(*cached[T])
		size := len(last.key) + P(&last.value).size()
		if c.used, last.size = c.used+size-last.size, size; last.key == key {
			return &last.value, nil
		}
	}
	element, ok := c.byKey[key]
	if ok {
		c.recent.MoveToFront(element)
	} else {
		entry := &cached[T]{key: key}
		data, err := c.spill.get(key)
		if data != nil {
			err = P(&entry.value).UnmarshalBinary(data)
			c.budget = min(c.ceiling, c.budget+P(&entry.value).size())
		}
		if err != nil {
			return nil, err
		}
		element = c.recent.PushFront(entry)
		c.byKey[key] = element
	}
	for c.used > c.budget && c.recent.Len() > 1 {
		idle := c.recent.Remove(c.recent.Back()).(*cached[T])
		delete(c.byKey, idle.key)
		c.used -= idle.size
		data, err := P(&idle.value).MarshalBinary()
		if err == nil {
			err = c.spill.put(idle.key, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return &element.Value.(*cached[T]).value, nil
}

func (c *cache[T, P]) close() { c.spill.close() }

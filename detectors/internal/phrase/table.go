package phrase

// table maps keys to pointers. Keys are hashes already, so it is several times faster than a map.
type table[V any] struct {
	slots []entry[V]
	count int
}

type entry[V any] struct {
	key   key
	value *V
}

func (t *table[V]) find(k key) *entry[V] {
	mask := uint64(len(t.slots) - 1)
	for i := uint64(k>>40^k) & mask; ; i = (i + 1) & mask {
		if e := &t.slots[i]; e.key == k || e.value == nil {
			return e
		}
	}
}

func (t *table[V]) get(k key) *V {
	if t.count == 0 {
		return nil
	}
	return t.find(k).value
}

// at returns the key's value, which it makes if there is none.
func (t *table[V]) at(k key) *V {
	if t.get(k) == nil {
		t.set(k, new(V))
	}
	return t.get(k)
}

func (t *table[V]) set(k key, value *V) {
	if old := t.slots; 2*t.count >= len(old) {
		t.slots = make([]entry[V], max(4, 2*len(old)))
		for _, e := range old {
			if e.value != nil {
				*t.find(e.key) = e
			}
		}
	}
	e := t.find(k)
	if e.value == nil {
		t.count++
	}
	*e = entry[V]{k, value}
}

func (t *table[V]) all(yield func(key, *V) bool) {
	for _, e := range t.slots {
		if e.value != nil && !yield(e.key, e.value) {
			return
		}
	}
}

// filter has a bit for each key of a set, which spares most lookups.
type filter [4]uint64

func (f *filter) add(k key) {
	word, bit := k.slot()
	f[word%uint(len(f))] |= bit
}

func (f *filter) mayHold(k key) bool {
	word, bit := k.slot()
	return f[word%uint(len(f))]&bit != 0
}

func (f *filter) join(other filter) {
	for i := range f {
		f[i] |= other[i]
	}
}

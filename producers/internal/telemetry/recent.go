package telemetry

// remembered bounds each of a recent's two generations.
const remembered = 1 << 16

// recent is a map that forgets what has not been used for long.
type recent[V any] struct {
	newer, older map[string]V
	load         int
}

func (r *recent[V]) get(key string) V {
	value, ok := r.newer[key]
	if !ok {
		if value, ok = r.older[key]; ok {
			r.set(key, value)
		}
	}
	return value
}

func (r *recent[V]) set(key string, value V) {
	if _, ok := r.newer[key]; !ok {
		r.weigh(1)
	}
	r.newer[key] = value
}

// weigh counts what is about to be added, also within a value.
func (r *recent[V]) weigh(weight int) {
	if r.load += weight; r.newer == nil || r.load > remembered {
		r.newer, r.older, r.load = map[string]V{}, r.newer, weight
	}
}

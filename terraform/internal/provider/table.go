package provider

import "sync"

// A table is a map for concurrent use. Its zero value is empty.
type table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// get returns the value for key, which the first caller makes.
func (t *table[K, V]) get(key K, first func() V) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.values[key]; !ok {
		if t.values == nil {
			t.values = map[K]V{}
		}
		t.values[key] = first()
	}
	return t.values[key]
}

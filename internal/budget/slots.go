package budget

import "strconv"

// slots are places in semaphores shared between processes. The operating
// system frees those of a process that dies.
type slots []func()

// take adds want of the size places of the named semaphore, without waiting.
// It reports whether it got them all, and keeps those it got either way.
func (s *slots) take(name string, size, want int) bool {
	for i := 0; i < size && want > 0; i++ {
		if free, ok := claim("sshure-" + digest(name+strconv.Itoa(i))); ok {
			*s = append(*s, free)
			want--
		}
	}
	return want == 0
}

func (s *slots) free() {
	for _, free := range *s {
		free()
	}
	*s = nil
}

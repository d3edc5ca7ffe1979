package tunnel

import "testing"

func TestWildcardKeepsToItsFamily(t *testing.T) {
	for host, want := range map[string]string{"0.0.0.0": "tcp4", "::": "tcp6", "": "tcp", "name": "tcp"} {
		if got := familyOf(host, "tcp"); got != want {
			t.Errorf("%q listens on %s", host, got)
		}
	}
}

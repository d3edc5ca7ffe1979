package inventory_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/sshconfig"
)

// A range gives only valid hosts, and each of those stands for itself.
func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"web[08-11]", "u@r[1-2,7]-[y-z]:23", "w[01:05:2]", "[::1]:[22-23]", "u@[fe80::1%eth0]:2", "w[1-", "w[0-9223372036854775807]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		hosts, err := inventory.Expand([]string{pattern})
		if err != nil {
			return
		}
		if len(hosts) == 0 {
			t.Fatalf("%q gives no host and no error", pattern)
		}
		for _, host := range hosts[:min(len(hosts), 20)] {
			if _, err := sshconfig.ParseTarget(host.Name); err != nil {
				t.Errorf("%q gives %q: %v", pattern, host.Name, err)
			}
			if again, err := inventory.Expand([]string{host.Name}); err != nil || names(again) != host.Name {
				t.Errorf("%q gives %q, which gives %q, %v", pattern, host.Name, names(again), err)
			}
		}
	})
}

// A pattern and its negation share no host, and between them have all.
func FuzzSelect(f *testing.F) {
	all := []string{"db", "web1", "web2", "web10"}

	for _, seed := range []string{"front", "web*", "web[1-2]", "w?b[1,10]", "host:db", "group:db", "db", "fr*", `w\*`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		inv := new(inventory.Inventory)
		inv.Add("front", sshure.Hosts("web1", "web2")...)
		inv.Add("db", sshure.Hosts("web10")...)
		inv.Add("back", sshure.Hosts("db")...)
		in, err := inv.Select(pattern)
		if err != nil || strings.IndexAny(pattern, "!&") == 0 {
			return
		}
		out, _ := inv.Select("!" + pattern) // leaving no host is an error
		both := slices.Concat(in, out)
		if len(both) != len(all) || slices.ContainsFunc(all, func(name string) bool {
			return !slices.ContainsFunc(both, func(h sshure.Host) bool { return h.Name == name })
		}) {
			t.Errorf("%q gives %q, and its negation %q", pattern, names(in), names(out))
		}
	})
}

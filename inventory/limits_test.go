package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/inventory"
)

func TestLimitsOnCount(t *testing.T) {
	groups := make([]string, 1001)
	for i := range groups {
		groups[i] = fmt.Sprint("g", i)
	}
	for text, want := range map[string]string{
		"a\nb[1-1000000]\n":                                                   "hosts:2: the inventory has more than the limit of a million",
		"g: [" + strings.Repeat("a,", 2_000_001) + "]":                        "hosts:1: the file has more than the limit of 2000000 lines or commas",
		"hosts:\n  h[1-10000]: {groups: [" + strings.Join(groups, ",") + "]}": "hosts:2: the groups have more than the limit",
	} {
		if _, err := inventory.Load(files{"hosts": text}.write(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestEndlessPasswordCommandIsStopped(t *testing.T) {
	host := selected(t, load(t, files{"hosts": "hosts: {a: {password_command: 'yes'}}"}.write(t)))[0]
	if _, err := host.Password(t.Context()); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("got %v", err)
	}
}

package inventory_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/inventory"
)

func TestExpand(t *testing.T) {
	for args, want := range map[string]string{
		"a b a":              "a b",
		"web[08-11]":         "web08 web09 web10 web11",
		"web[9-10,1]":        "web9 web10 web1",
		"u@r[1-2]-[y-z]:23":  "u@r1-y:23 u@r1-z:23 u@r2-y:23 u@r2-z:23",
		"w[01:05:2] d[:1]":   "w01 w03 w05 d0 d1",
		"192.0.2.[1-2]":      "192.0.2.1 192.0.2.2",
		"[::1]:[22-23] ::1":  "[::1]:22 [::1]:23 ::1",
		"u@[fe80::1%eth0]:2": "u@[fe80::1%eth0]:2",
	} {
		if hosts, err := inventory.Expand(strings.Fields(args)); err != nil || names(hosts) != want {
			t.Errorf("%s: got %q, %v; want %q", args, names(hosts), err, want)
		}
	}
	for arg, want := range map[string]string{
		"w[2-1]":                       "ends before it begins",
		"w[1-":                         "without a ]",
		"w[]":                          "not a range",
		"w[1-c]":                       "not a range",
		"w[1:5:0]":                     "step of 0",
		"w[1-1000001]":                 "million",
		"w[1-1001][1-1000]":            "million",
		"w[0-9223372036854775807]":     "million",
		"w[1-99999999999999999999999]": "million",
		"a;b":                          "a;b",
	} {
		if _, err := inventory.Expand([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	inv := load(t, files{
		"hosts": `
[webapp]
web[1:3]
cache
[db]
db
replica
[prod]
web1
replica
me ansible_connection=local
[secret]
vaulted
[empty]
`,
		"group_vars/secret/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n3030\n",
	}.write(t))
	for patterns, want := range map[string]string{
		"all !secret":       "web1 web2 web3 cache db replica",
		"!secret !webapp":   "db replica",
		"web3 webapp":       "web3 web1 web2 cache",
		"web*":              "web1 web2 web3",
		"weba*":             "web1 web2 web3 cache",
		"web[2-9] c?che":    "web2 web3 cache",
		"webapp &prod":      "web1",
		"prod":              "web1 replica",
		"host:db":           "db",
		"group:db !host:db": "replica",
	} {
		if got := names(selected(t, inv, strings.Fields(patterns)...)); got != want {
			t.Errorf("%s: got %q, want %q", patterns, got, want)
		}
	}
	for patterns, want := range map[string]string{
		"web1 wbe2":  `"wbe2" matches no host`,
		"web1 !wbe2": `"wbe2" matches no host`,
		"x*":         `"x*" matches no host`,
		"empty":      `"empty" matches no host`,
		"web1 !web*": "leaves no host",
		"db:!web1":   "several patterns are several arguments",
		"db":         "both a host and a group",
		"web1 me":    `ansible_connection is "local"`,
		"all":        "vault.yml:1: this file is encrypted",
	} {
		if _, err := inv.Select(strings.Fields(patterns)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", patterns, err, want)
		}
	}
	if warnings := inv.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "hosts:11: me is left out") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestK0sctlFlagsReplaceTheRole(t *testing.T) {
	inv := load(t, files{"hosts": `apiVersion: k0sctl.k0sproject.io/v1beta1
kind: Cluster
spec:
  hosts:
  - {role: controller, ssh: {address: a}, installFlags: [--enable-worker]}
  - {role: controller, ssh: {address: b}, installFlags: [--enable-worker=false]}
  - {role: controller, ssh: {address: c}, installFlags: [--single true]}
`}.write(t))
	if got := names(selected(t, inv, "worker")); got != "a c" {
		t.Errorf("the workers are %q", got)
	}
}

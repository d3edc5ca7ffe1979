package inventory_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/sshconfig"
)

type files map[string]string

// write puts the files in a new folder, and returns the path of "hosts" in it.
func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "hosts")
}

func load(t testing.TB, paths ...string) *inventory.Inventory {
	t.Helper()
	inv, err := inventory.Load(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func selected(t testing.TB, inv *inventory.Inventory, patterns ...string) []sshure.Host {
	t.Helper()
	hosts, err := inv.Select(patterns...)
	if err != nil {
		t.Fatal(err)
	}
	return hosts
}

func names(hosts []sshure.Host) string {
	var names []string
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return strings.Join(names, " ")
}

// describe gives a line for each host, with the fields that are set.
func describe(t testing.TB, hosts ...sshure.Host) string {
	t.Helper()
	secret := func(s sshure.Secret) string {
		if s == nil {
			return ""
		}
		text, err := s(t.Context())
		if err != nil {
			return "error"
		}
		return text
	}
	var lines []string
	for _, h := range hosts {
		line := h.Name
		for _, field := range [][2]string{
			{"alias", h.Alias}, {"address", h.Address}, {"user", h.User}, {"port", strings.TrimPrefix(fmt.Sprint(h.Port), "0")},
			{"jump", h.Jump}, {"keys", strings.Join(h.IdentityFiles, ",")}, {"certs", strings.Join(h.CertificateFiles, ",")},
			{"options", strings.Join(h.Options, ",")}, {"config", h.ConfigFile},
			{"password", secret(h.Password)}, {"sudo", secret(h.SudoPassword)},
		} {
			if field[1] != "" {
				line += " " + field[0] + "=" + field[1]
			}
		}
		if h.Via != nil {
			line += " via(" + describe(t, *h.Via) + ")"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// formats holds a sample of each format. DIR is the file's folder and CWD the
// working directory.
var formats = []struct{ name, text, want string }{
	{"list", `
# office
web[1-2]
deploy@db:2222  # primary
[2001:db8::1]:22
fe80::
web1
`, `
web1
web2
deploy@db:2222
[2001:db8::1]:22
fe80::`},

	{"own", `
defaults: {user: root, jump: gate, groups: every}
hosts:
  gate: {address: 192.0.2.1, password_command: echo for-gate}
  pve[1-2]: &pve
    port: "2222"
    identity_file: [~/.ssh/pve, keys/pve]
    jump: none
  007:
    <<: *pve
    port: 22
    identity_file:
  db: {certificate_file: /c.pub, options: {HostKeyAlias: db, ForwardAgent: false}}
  deep: {jump: "outer, gate"}
`, `
gate address=192.0.2.1 user=root password=for-gate
pve1 user=root port=2222 jump=none keys=/home/me/.ssh/pve,DIR/keys/pve
pve2 user=root port=2222 jump=none keys=/home/me/.ssh/pve,DIR/keys/pve
007 user=root port=22 jump=none
db user=root certs=/c.pub options=HostKeyAlias db,ForwardAgent no via(gate address=192.0.2.1 user=root password=for-gate)
deep user=root via(gate address=192.0.2.1 user=root password=for-gate via(outer))`},

	{"rke", `
ssh_key_path: ~/.ssh/cluster
bastion_host: {address: gate, user: jump, port: 2200, ssh_cert_path: /gate.pub}
nodes:
- address: 192.0.2.1
  user: ubuntu
  port: "22"
  role: [etcd, controlplane]
  ssh_key: ""
- {address: 192.0.2.2, hostname_override: w1, port: 2222, ssh_key_path: keys/w1, role: [worker]}
services: {etcd: {snapshot: true}}
`, `
192.0.2.1 alias=192.0.2.1 user=ubuntu port=22 keys=/home/me/.ssh/cluster via(gate alias=gate user=jump port=2200 keys=/home/me/.ssh/cluster certs=/gate.pub)
w1 alias=192.0.2.2 port=2222 keys=CWD/keys/w1 via(gate alias=gate user=jump port=2200 keys=/home/me/.ssh/cluster certs=/gate.pub)`},

	{"rke on one address", `
bastion_host: {address: "", port: ""}
nodes: [{address: 192.0.2.1}, {address: 192.0.2.1, port: 23}]
`, `
192.0.2.1:22 alias=192.0.2.1
192.0.2.1:23 alias=192.0.2.1 port=23`},

	{"k0sctl", `
apiVersion: k0s.k0sproject.io/v1beta1
kind: ClusterConfig
---
apiVersion: k0sctl.k0sproject.io/v1beta1
kind: Cluster
spec:
  hosts:
  - role: controller+worker
    ssh: {address: ${NODE}, port: ${UNSET_PORT:-2222}, keyPath: ~/k, bastion: {address: gate}}
  - role: worker
    hostname: w1
    openSSH: {address: alias, configPath: cfg, options: {ForwardAgent: true}}
  - role: worker
    winRM: {address: windows}
`, `
192.0.2.9 alias=192.0.2.9 user=root port=2222 keys=/home/me/k via(gate alias=gate user=root)
w1 alias=alias options=ForwardAgent yes config=CWD/cfg`},

	{"ansible ini", `
; office
me ansible_connection=local
[web]
w[08:10:2]:2200 ansible_user=a ansible_ssh_user=b ansible_become_pass='"s 1"'
[db]
db ansible_host=192.0.2.5 ansible_private_key_file=k ansible_become_password="{{ vaulted }}"
[db:vars]
ansible_ssh_common_args='-C4 -J gate -o ProxyCommand="ssh -W %h:%p x" -Fcfg -i ~/k2'
`, `
w08 user=b port=2200 sudo=s 1
w10 user=b port=2200 sudo=s 1
db alias=192.0.2.5 keys=CWD/k,/home/me/k2 options=AddressFamily inet,ProxyJump gate,ProxyCommand=ssh -W %h:%p x config=CWD/cfg sudo=error`},

	{"ansible yaml", `
hosts:
  vars: {ansible_user: a, ansible_ssh_args: -o User=first, unrelated: "{{ template }}"}
  hosts:
    one: {ansible_password: !unsafe "{{x"}
`, `
one options=User=first password={{x`},

	{"ansible with a token's PIN", `
one ansible_ssh_pkcs11_provider=/p11.so ansible_password=1234
`, `
one options=PKCS11Provider /p11.so`},

	{"ansible json", `{
	"_meta": {"hostvars": {"one": {"ansible_port": 23, "motd": "\ud83d\ude00 a\/b", "ansible_user": {"__ansible_unsafe": "u"}}}},
	"web": ["one"],
	"db": {"hosts": ["two"], "vars": {"ansible_user": "v"}}
}`, `
one user=u port=23
two user=v`},
}

func TestFormats(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("NODE", "192.0.2.9")
	cwd, _ := os.Getwd()
	saved := map[string]func(string) string{
		"clean":       func(s string) string { return s },
		"crlf":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"cr":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"bom":         func(s string) string { return "\ufeff" + strings.TrimSpace(s) },
		"blank lines": func(s string) string { return strings.ReplaceAll(s, "\n", "  \n\n") },
		"utf-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	}
	for _, format := range formats {
		for how, save := range saved {
			t.Run(format.name+"/"+how, func(t *testing.T) {
				path := files{"hosts": save(format.text)}.write(t)
				want := strings.NewReplacer("DIR", filepath.Dir(path), "CWD", cwd).Replace(format.want[1:])
				if got := describe(t, selected(t, load(t, path))...); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			})
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for _, c := range []struct{ text, want string }{
		{"web1\nweb2 web3\n", "hosts:2: want one host"},
		{"web1\n-oProxyCommand\n", "hosts:2: "},
		{"web1\nweb[0-1000000]\n", "hosts:2: \"web[0-1000000]\": ranges give more than"},
		{"#!/usr/bin/env python3\nprint()\n", "hosts:1: this is a program"},
		{"$ANSIBLE_VAULT;1.1;AES256\n3030\n", "hosts:1: this file is encrypted"},
		{"- hosts: all\n  tasks: []\n", "hosts:1: not an inventory"},
		{"plugin: aws_ec2\n", "hosts:1: not an inventory"},
		{"hosts:\n  a: {}\n\tb: {}\n", "line 3 is indented with a tab"},
		{"hosts:\n  a:\n    user:\u00a0x\n    port: 23\n", "line 3 has a no-break space"},
		{"hosts: {a: }\n---\nhosts: {b: }\n", "hosts:3: want one YAML document"},
		{"hosts: &x {a: *x}\n", "hosts:1: "},
		{bomb, "hosts:1: aliases"},
		{"hosts: {a: }\ndefault: {user: x}\n", `hosts:2: unknown key "default"`},
		{"hosts:\n  a:\n    adr: x\n", `hosts:3: unknown key "adr"`},
		{"hosts:\n  a: {password: hunter2}\n", "hosts:2: unknown key \"password\": to keep it out"},
		{"hosts:\n  a: {password_env: hunter2!}\n", "hosts:2: password_env must be"},
		{"hosts:\n  a: {password_env: A, password_file: b}\n", "hosts:2: password_file is a second source"},
		{"hosts:\n  a:\n  a:\n", `hosts:3: "a" is already set on line 2`},
		{"hosts:\n  a: {port: 65536}\n", `hosts:2: "65536" is not a port`},
		{"hosts:\n  a: {user: [x]}\n", "hosts:2: user must be a single value"},
		{"hosts:\n  a: 192.0.2.1\n", "hosts:2: a must be a mapping"},
		{"hosts:\n  a: {jump: b}\n  b: {jump: a}\n", "hosts:2: the jump hosts of a lead in a circle"},
		{"hosts:\n  a: {jump: [b, b, b]}\n  b: {jump: [c, c, c]}\n  c: {jump: [d, d, d]}\n  d:\n", "more than the limit of 32"},
		{"hosts: " + strings.Repeat("[", 1002) + strings.Repeat("]", 1002), "hosts:1: values are nested deeper than the limit of 1000"},
		{"a ansible_private_key=hunter2\n", "hosts:1: ansible_private_key: "},
		{"nodes:\n- address: a\n- user: b\n", "hosts:3: this host has no address"},
		{"nodes:\n- address: a\n- address: a\n", "hosts:3: the node \"a:22\" is already listed on line 2"},
		{"apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec:\n  hosts:\n  - ssh:\n      address: $UNSET_NODE\n", "hosts:6: this host has no address"},
		{"[web]\na ansible_password=my hunter2\n", "hosts:2: word 3 is not key=value"},
		{"[web]\na x='1\n", "hosts:2: a quote is not closed"},
		{"[web]\nansible_user=x\n", "hosts:2: want the name of a host"},
		{"[web servers]\na\n", "hosts:1: bad section"},
		{"[web:var]\n", "hosts:1: unknown kind of section"},
		{"[web]\na\n[wbe:vars]\nansible_user=x\n", `hosts:3: the group "wbe" has no section`},
		{"[a:children]\nb\n[b:children]\na\n", "is among its own children"},
		{"[web]\na\n[web:vars]\nansible_user=bob # mine\n", "hosts:4: ansible_user is \"bob # mine\""},
		{"defaults: {user: x}\n", "hosts:1: the file lists no hosts"},
		{"", "hosts:1: the inventory lists no hosts"},
		{"[web]\na ansible_port=ssh\n", `hosts:2: ansible_port: "ssh" is not a port`},
		{"[web]\na\n[web:vars]\nansible_host={{ ip }}\n", "hosts:4: ansible_host is a Jinja template"},
		{"[web]\na ansible_user={{b}} b={{c}} c={{b}}\n", "hosts:2: ansible_user is a Jinja template"},
		{"[web]\na ansible_user={{b}}x b=c\n", "hosts:2: ansible_user is a Jinja template"},
		{"[web]\na ansible_ssh_common_args='-W x:1'\n", "hosts:2: ansible_ssh_common_args: sshure does not take ssh's flag -W"},
		{"all:\n  hosts:\n    a:\n      ansible_password: !vault |\n        $ANSIBLE_VAULT;1.1\n", "hosts:4: ansible_password is encrypted"},
	} {
		inv, err := inventory.Load(files{"hosts": c.text}.write(t))
		if err == nil {
			_, err = inv.Select()
		}
		if _, typed := errors.AsType[*sshconfig.Error](err); !typed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestLaterFilesWin(t *testing.T) {
	dir := filepath.Dir(files{
		"1-cluster":       "nodes: [{address: 192.0.2.1, hostname_override: n1, user: a, ssh_key_path: /k1, role: [etcd]}]",
		"2-ansible":       "[etcd]\nn2 ansible_password={{vaulted}}\n",
		"3-more":          "etcd: {vars: {ansible_port: 23}}",
		"4-own":           "hosts: {192.0.2.1: {user: b, identity_file: /k2}, n2: {password_command: echo two}}",
		"README.md":       "not an inventory",
		"group_vars/etcd": "ansible_user: c",
	}.write(t))
	inv := load(t, dir)
	inv.Add("etcd", sshure.Host{Name: "n2", User: "weaker", Address: "192.0.2.2"}, sshure.Host{Name: "n3"})
	want := "n1 alias=192.0.2.1 user=b keys=/k2,/k1\nn2 address=192.0.2.2 user=c port=23 password=two\nn3"
	if got := describe(t, selected(t, inv, "etcd")...); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if node, _ := inv.RKE("n1"); node.DockerSocket != "/var/run/docker.sock" || node.InternalAddress != "192.0.2.1" {
		t.Errorf("n1 is the node %+v", node)
	}
}

func FuzzLoad(f *testing.F) {
	for _, format := range formats {
		f.Add(format.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		inv, err := inventory.Load(files{"hosts": text}.write(t))
		if err != nil {
			return
		}
		hosts, _ := inv.Select()
		seen := map[string]bool{}
		for _, h := range hosts {
			if seen[h.Name] || h.Port < 0 || h.Port > 65535 {
				t.Errorf("the host %q with port %d is repeated or out of range", h.Name, h.Port)
			}
			seen[h.Name] = true
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for format, shape := range map[string][2]string{
		"list":    {"", "host%d\n"},
		"own":     {"hosts:\n", "  host%d: {user: root, groups: [web]}\n"},
		"ansible": {"[web]\n", "host%d ansible_user=root\n"},
	} {
		for _, count := range []int{10, 10_000, 100_000} {
			text := []byte(shape[0])
			for i := range count {
				text = fmt.Appendf(text, shape[1], i)
			}
			path := files{"hosts": string(text)}.write(b)
			b.Run(fmt.Sprint(format, "/", count), func(b *testing.B) {
				for b.Loop() {
					selected(b, load(b, path))
				}
			})
		}
	}
}

package inventory_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/sshuretest"
)

// listing is what ansible-inventory --list prints: groups, and _meta.
type listing map[string]struct {
	Hosts, Children []string
	Hostvars        map[string]map[string]any
}

func (l listing) members(group string) []string {
	names := slices.Clone(l[group].Hosts)
	for _, child := range l[group].Children {
		names = append(names, l.members(child)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l listing) host(name string) sshure.Host {
	get := func(key string) string {
		return strings.TrimPrefix(fmt.Sprint(l["_meta"].Hostvars[name][key]), "<nil>")
	}
	h := sshure.Host{Name: name, Alias: get("ansible_host"), User: get("ansible_user")}
	h.Port, _ = strconv.Atoi(get("ansible_port"))
	if password := get("ansible_password"); password != "" {
		h.Password = sshure.Password(password)
	}
	return h
}

// agreeWithAnsible checks that the inventory, and Ansible's listing of it, both
// give the hosts and groups that Ansible sees.
func agreeWithAnsible(t *testing.T, tree files) {
	path := tree.write(t)
	home := sshuretest.NewHome(t)
	home.Setenv("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true")
	home.Setenv("LC_ALL", "C.UTF-8")
	result := sshuretest.Run(t, home.Command("ansible-inventory", "-i", path, "--list"))
	var want listing
	if err := json.Unmarshal([]byte(result.Stdout), &want); err != nil || len(want.members("all")) == 0 {
		t.Fatalf("ansible-inventory: %v: %v", err, result)
	}
	for _, path := range []string{path, home.WriteFile("list.json", result.Stdout)} {
		inv := load(t, path)
		for group := range want {
			members := want.members(group)
			if len(members) == 0 {
				continue
			}
			if group != "all" {
				group = "group:" + group
			}
			hosts := selected(t, inv, group)
			slices.SortFunc(hosts, func(a, b sshure.Host) int { return cmp.Compare(a.Name, b.Name) })
			if got, want := names(hosts), strings.Join(members, " "); got != want {
				t.Fatalf("%s: %s is\n%s\nwant\n%s", path, group, got, want)
			}
			for _, h := range hosts {
				if got, want := describe(t, h), describe(t, want.host(h.Name)); got != want {
					t.Fatalf("%s: got %s, want %s", path, got, want)
				}
			}
		}
	}
}

func TestAnsibleCorners(t *testing.T) {
	t.Parallel()
	for name, tree := range map[string]files{
		"ini": {"hosts": `
loose:2200
grouped-later
[ungrouped:vars]
ansible_user=lonely
[web] # comment
grouped-later:23
w[01:05:2]-[a:b]:2222 ansible_user="a b" # comment
[2001:db8::1]:23
2001:db8::2
192.0.2.[1:2]:24 ansible_port=25
d[:2] ansible_password=cut#here
q ansible_password="'it'\"\\x" ansible_user=None
r ansible_password='"a\\b"' ansible_user=007
[top:children]
web
later # comment
[later]
  indented	ansible_port="26"
[later:vars]
ansible_user = "bob" # dropped
ansible_password = bare # stays
[top:vars]
ansible_password = "quoted # kept" # dropped
ansible_port=27 # dropped
[all:vars]
ansible_user='every'
`},
		"yaml": {"hosts": `
all:
  hosts: {direct: , "w[1:2]:23": {ansible_user: u}}
  vars: &base {ansible_user: every, ansible_port: 24}
  children:
    one: {hosts: single}
    two:
      vars: {<<: *base, ansible_port: "25"}
      hosts: {lost: }
      hosts: {w1: {ansible_user: null}}
      children: {one: }
outside:
  hosts: {out: {ansible_password: 1234}}
`},
		"files": {
			"hosts":                      "plain\nother\n",
			"group_vars/all/a.yml":       "ansible_user: a\nansible_port: 23",
			"group_vars/all/b/c":         "ansible_user: c",
			"group_vars/all/d.txt":       "ansible_user: ignored",
			"group_vars/all/.e.yml":      "ansible_user: ignored",
			"group_vars/all/empty.yml":   "---\n# nothing\n",
			"group_vars/all.yml":         "ansible_port: 1",
			"group_vars/ungrouped.json":  `{"ansible_password": "json"}`,
			"host_vars/plain.yml":        "ansible_host: 192.0.2.1",
			"host_vars/plain.yaml":       "ansible_host: ignored",
			"host_vars/not-a-host/x.yml": "{{{",
		},
	} {
		t.Run(name, func(t *testing.T) { agreeWithAnsible(t, tree) })
	}
}

// TestGeneratedAnsible sets the same variables at every level, so that a slip in
// precedence shows. SSHURE_TEST_INVENTORIES raises the number of seeds.
func TestGeneratedAnsible(t *testing.T) {
	t.Parallel()
	count, _ := strconv.Atoi(os.Getenv("SSHURE_TEST_INVENTORIES"))
	for seed := range max(count, 4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			agreeWithAnsible(t, generate(rand.New(rand.NewPCG(uint64(seed), 0)), seed%2 == 0))
		})
	}
}

func generate(r *rand.Rand, ini bool) files {
	vars := func(format string, more ...string) (text string) {
		for _, name := range append(more, "ansible_host", "ansible_user", "ansible_port", "ansible_password") {
			if r.IntN(4) == 0 {
				value := fmt.Sprint("v", r.IntN(1000))
				if strings.HasSuffix(name, "port") || strings.HasSuffix(name, "priority") {
					value = fmt.Sprint(1 + r.IntN(999))
				}
				text += fmt.Sprintf(format, name, value)
			}
		}
		return text
	}
	tree := files{"group_vars/all.yml": vars("%s: %s\n")}
	var sections []string
	groups := r.Perm(15)
	for i, n := range groups {
		var hosts, children string
		for _, h := range r.Perm(40)[:r.IntN(6)] {
			pattern := []string{fmt.Sprint("h", h), fmt.Sprintf("h[%d:%d]", h, h+2), fmt.Sprintf("h%d:%d", h, 2000+h)}[r.IntN(3)]
			if ini {
				hosts += pattern + vars(" %s=%s") + "\n"
			} else {
				hosts += fmt.Sprintf("%q: {%s}, ", pattern, vars("%s: %s, "))
			}
			if r.IntN(5) == 0 {
				tree[fmt.Sprint("host_vars/h", h)] = vars("%s: %s\n")
			}
		}
		for _, child := range groups[i+1:] {
			if r.IntN(7) == 0 {
				children += fmt.Sprintf(map[bool]string{true: "g%d\n", false: "g%d: {}, "}[ini], child)
			}
		}
		if ini {
			sections = append(sections, fmt.Sprintf("[g%d]\n%s[g%[1]d:children]\n%[3]s[g%[1]d:vars]\n%[4]s", n, hosts, children, vars("%s=%s\n", "ansible_group_priority")))
		} else {
			sections = append(sections, fmt.Sprintf("g%d: {hosts: {%s}, children: {%s}, vars: {%s}}\n", n, hosts, children, vars("%s: %s, ", "ansible_group_priority")))
		}
		if r.IntN(4) == 0 {
			tree[fmt.Sprintf("group_vars/g%d.yaml", n)] = vars("%s: %s\n")
		}
	}
	r.Shuffle(len(sections), func(i, j int) { sections[i], sections[j] = sections[j], sections[i] })
	tree["hosts"] = strings.Join(sections, "")
	return tree
}

func TestGroupDepthIsLimitedInEitherOrder(t *testing.T) {
	const depth = 1001
	for _, step := range []int{1, -1} {
		var text strings.Builder
		for i := range depth {
			fmt.Fprintf(&text, "[g%d:children]\ng%d\n", 5000+step*i, 5000+step*(i+1))
		}
		fmt.Fprintf(&text, "[g%d]\nweb\n", 5000+step*depth)
		if _, err := inventory.Load(files{"hosts": text.String()}.write(t)); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
			t.Errorf("step %d: %v", step, err)
		}
	}
}

func TestVariableWithCapitalsGivesOneWarning(t *testing.T) {
	inv := load(t, files{"hosts": "[web]\nweb[1:3]\n[web:vars]\nAnsible_User=deploy\nANSIBLE_FORKS=5\n"}.write(t))
	if warnings := inv.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "hosts:4: ") || !strings.Contains(warnings[0], "ansible_user") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestAdviceForAVaultWorks(t *testing.T) {
	t.Parallel()
	path := files{
		"hosts":                    "[web]\na\nb login=other\n",
		"group_vars/all/vars.yml":  "{ansible_user: '{{login}}', login: deploy, ansible_password: '{{ vault_password }}'}",
		"group_vars/all/vault.yml": "vault_password: secret",
	}.write(t)
	home, vault := sshuretest.NewHome(t), filepath.Join(filepath.Dir(path), "group_vars/all/vault.yml")
	home.Setenv("LC_ALL", "C.UTF-8")
	if result := sshuretest.Run(t, home.Command("ansible-vault", "encrypt", "--vault-password-file", home.WriteFile("password", "pw"), vault)); result.Code != 0 {
		t.Fatal(result)
	}
	_, err := load(t, path).Select()
	_, advice, _ := strings.Cut(fmt.Sprint(err), "in front of sshure: ")
	if !strings.HasPrefix(fmt.Sprint(err), vault+":1: ") {
		t.Fatalf("got %v", err)
	}
	cmd := home.Command("sh", "-c", `PATH=${0%/*}:$PATH; `+advice+" cat", sshuretest.Program(t, "ansible-inventory"))
	cmd.Stdin = strings.NewReader("pw\n")
	listed := load(t, home.WriteFile("listed", sshuretest.Run(t, cmd).Stdout))
	if got := describe(t, selected(t, listed)...); got != "a user=deploy password=secret\nb user=other password=secret" {
		t.Errorf("got %s", got)
	}
}

package sshuretest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// An Account is a user of a host.
type Account struct {
	Name     string // "root" has uid 0 and lives in /root; others in /home/NAME
	Keys     []*Key // its authorized keys; with none it has no ~/.ssh
	Password string // empty: no password works

	// These apply to an [SSHD] alone.
	Shell  string   // default /bin/sh; /bin/bash, /usr/bin/fish, /usr/bin/zsh...
	Sudo   string   // its sudoers rule, such as "ALL=(ALL) NOPASSWD: ALL"
	Groups []string // further groups, made as needed
}

// Home returns the account's home folder on an [SSHD].
func (a Account) Home() string {
	if a.Name == "root" {
		return "/root"
	}
	return "/home/" + a.Name
}

func (a Account) authorizedKeys() string {
	var lines strings.Builder
	for _, key := range a.Keys {
		lines.WriteString(key.Authorized())
	}
	return lines.String()
}

// pamStack is Debian's in effect, without the pause after a wrong password.
const pamStack = `auth required pam_unix.so nodelay
account required pam_nologin.so
account required pam_unix.so
password required pam_unix.so
session required pam_unix.so
`

const sudoers = `Defaults env_reset, !fqdn, !lecture
Defaults secure_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
root ALL=(ALL:ALL) ALL
`

// createAccounts replaces the host's user database, and makes the homes.
func (s *SSHD) createAccounts(accounts []Account) {
	s.t.Helper()
	root, err := os.OpenRoot(s.root())
	must(s.t, err)
	defer root.Close()
	write := func(name, content string, perm os.FileMode, owner int) {
		must(s.t, root.RemoveAll(name))
		must(s.t, root.WriteFile(name, []byte(content), perm))
		must(s.t, root.Chown(name, owner, owner))
	}
	mkdir := func(name string, perm os.FileMode, owner int) {
		must(s.t, root.MkdirAll(name, perm))
		must(s.t, root.Chown(name, owner, owner))
	}

	if !slices.ContainsFunc(accounts, func(a Account) bool { return a.Name == "root" }) {
		accounts = append(slices.Clone(accounts), Account{Name: "root"})
	}
	passwd := "sshd:x:100:65534::/run/sshd:/usr/sbin/nologin\nnobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
	group := "tty:x:5:\nshadow:x:42:\nutmp:x:43:\nnogroup:x:65534:\n"
	shadow, shells, rules := "", "", sudoers
	members := map[string][]string{}
	for i, a := range accounts {
		id, hash, shell := 1000+i, []byte("*"), cmp.Or(a.Shell, "/bin/sh")
		if a.Name == "root" {
			id = 0
		}
		if a.Password != "" {
			hash, err = bcrypt.GenerateFromPassword([]byte(a.Password), bcrypt.MinCost)
			must(s.t, err)
		}
		passwd += fmt.Sprintf("%s:x:%d:%d::%s:%s\n", a.Name, id, id, a.Home(), shell)
		shadow += fmt.Sprintf("%s:%s:19000:0:99999:7:::\n", a.Name, hash)
		group += fmt.Sprintf("%s:x:%d:\n", a.Name, id)
		shells += shell + "\n"
		if a.Sudo != "" {
			rules += a.Name + " " + a.Sudo + "\n"
		}
		for _, name := range a.Groups {
			members[name] = append(members[name], a.Name)
		}
		home := a.Home()[1:]
		mkdir(home, 0o755, id)
		if len(a.Keys) > 0 {
			mkdir(home+"/.ssh", 0o700, id)
			write(home+"/.ssh/authorized_keys", a.authorizedKeys(), 0o600, id)
		}
	}
	for i, name := range slices.Sorted(maps.Keys(members)) {
		group += fmt.Sprintf("%s:x:%d:%s\n", name, 500+i, strings.Join(members[name], ","))
	}

	write("etc/passwd", passwd, 0o644, 0)
	write("etc/group", group, 0o644, 0)
	write("etc/shadow", shadow, 0o600, 0)
	write("etc/shells", shells, 0o644, 0)
	write("etc/sudoers", rules+"@includedir /etc/sudoers.d\n", 0o440, 0)
	must(s.t, root.RemoveAll("etc/gshadow"))
	must(s.t, root.RemoveAll("etc/sudoers.d"))
	mkdir("etc/sudoers.d", 0o755, 0)
	write("etc/pam.d/sshd", pamStack, 0o644, 0)
	write("etc/pam.d/sudo", pamStack, 0o644, 0)
}

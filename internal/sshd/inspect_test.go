package sshd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func inspect(t *testing.T, host *sshuretest.SSHD, q sshd.Query) *sshd.Server {
	t.Helper()
	home := sshuretest.NewHome(t)
	home.Add("h", host)
	ring, err := keyring.Open(home.State)
	if err != nil {
		t.Fatal(err)
	}
	client := &sshure.Client{ConfigFile: home.Config, Keyring: ring, CacheDir: home.Cache}
	defer client.Close()
	conn, err := client.Connect(t.Context(), "h")
	if err != nil {
		t.Fatal(err)
	}
	server, err := sshd.Inspect(t.Context(), conn, q)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

const included = `mkdir -p /etc/ssh/more "/etc/ssh/with space"; cd /etc/ssh
printf 'MaxAuthTries=4 # few\r\nMatch User carol\r\nAuthorizedKeysFile none\r\nInclude more/inner\r\n' >more/1.conf
printf 'maxauthtries 5\nPermitRootLogin without-password\n' >more/2.conf
echo 'AllowTcpForwarding Local' >more/inner
echo 'TrustedUserCAKeys /etc/ssh/ca.pub' >"with space/ca"
chmod 600 more/2.conf`

func TestAgreesWithSSHD(t *testing.T) {
	t.Parallel()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	flags := []string{"-o", "AuthorizedKeysFile=.ssh/authorized_keys /etc/ssh/keys/%u", "-oDenyUsers nobody"}
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Accounts: []sshuretest.Account{
			{Name: "alice", Keys: []*sshuretest.Key{key}, Sudo: "ALL=(ALL) NOPASSWD: ALL"},
			{Name: "bob", Groups: []string{"ops"}}, {Name: "carol"}, {Name: "dave", Groups: []string{"ops", "guests"}},
		},
		Setup: included,
		Args:  flags,
		Lines: []string{
			`Include /etc/ssh/more/*.conf "/etc/ssh/with space/ca" /etc/ssh/absent`,
			"DenyUsers carol@127.0.0.0/8",
			"Match Group ops,!guests Address 127.0.0.0/8,!127.0.0.2", `AuthorizedKeysFile "%h/k %%/%U"`, "AllowGroups wheel",
			"Match User bob,dave LocalAddress 127.0.0.*", "AuthorizedKeysFile /second", "PubkeyAuthentication no",
			"Match LocalPort 1", "MaxAuthTries 1",
		},
	})
	server := inspect(t, host, sshd.Query{All: true, Sudo: true})
	if pid := strings.TrimSpace(host.ReadFile("/run/sshd.pid")); fmt.Sprint(server.PID) != pid || len(server.Unreadable) > 0 {
		t.Errorf("listener %d, want %s; unreadable: %q", server.PID, pid, server.Unreadable)
	}
	want := map[string]string{"alice": "/home/alice/.ssh/authorized_keys,/etc/ssh/keys/alice;", "bob": "/home/bob/k %/UID;AllowGroups", "carol": ";DenyUsers", "dave": "/second;"}
	for _, account := range server.Accounts {
		expected, ok := want[account.Name]
		if !ok {
			continue
		}
		delete(want, account.Name)
		settings := server.Settings(account)
		if got := strings.Join(server.KeyFiles(account), ",") + ";" + settings.Excludes(); got != strings.Replace(expected, "UID", fmt.Sprint(account.UID), 1) {
			t.Errorf("%s: got %s, want %s", account.Name, got, expected)
		}
		spec := fmt.Sprintf("user=%s,host=127.0.0.1,addr=127.0.0.1,laddr=127.0.0.1,lport=%d", account.Name, host.Port)
		oracle := map[string][]string{}
		for line := range strings.Lines(host.Run(`/usr/sbin/sshd -T "$@"`, append(flags, "-C", spec)...)) {
			keyword, value, _ := strings.Cut(strings.TrimSpace(strings.Replace(line, "without-", "prohibit-", 1)), " ")
			if value != "none" {
				oracle[keyword] = append(oracle[keyword], value)
			}
		}
		for _, keyword := range strings.Fields(`authorizedkeysfile maxauthtries permitrootlogin allowtcpforwarding trustedusercakeys denyusers allowgroups
			pubkeyauthentication passwordauthentication kbdinteractiveauthentication strictmodes usepam port authenticationmethods authorizedkeyscommand`) {
			if got, want := settings.Get(keyword), strings.Join(oracle[keyword], " "); got != want {
				t.Errorf("%s: %s is %q, but sshd -T says %q", account.Name, keyword, got, want)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("accounts not found: %v", want)
	}

	server = inspect(t, host, sshd.Query{})
	if origin := server.Settings(server.Accounts[0]).Origin("MaxAuthTries"); origin != "/etc/ssh/more/1.conf:1" || !slices.Equal(server.Unreadable, []string{"/etc/ssh/more/2.conf"}) {
		t.Errorf("without root: origin %s, unreadable %q", origin, server.Unreadable)
	}
	if accounts := inspect(t, host, sshd.Query{User: "nobody-at-all"}).Accounts; len(accounts) > 0 {
		t.Errorf("found %v", accounts)
	}
}

func TestFindsTheListenersOwnConfig(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Setup: `{ echo MaxAuthTries 9; cat /etc/ssh/sshd_config; } >"/etc/ssh/other config"`,
		Args:  []string{"-f", "/etc/ssh/other config", "-4"},
	})
	server := inspect(t, host, sshd.Query{})
	if got := server.Settings(server.Accounts[0]).Get("MaxAuthTries"); got != "9" {
		t.Errorf("MaxAuthTries is %s, from %s; the listener is %q", got, server.Config.Main, server.Command)
	}
}

func TestAccepts(t *testing.T) {
	for list, want := range map[string]bool{"+ssh-rsa": true, "-ssh-ed*": false, "-rsa*": true, "ecdsa*,rsa*": false, "ssh-ed25519": true} {
		config := sshd.Config{Options: []string{"PubkeyAcceptedKeyTypes " + list}}
		if got := config.Settings(sshd.Login{}).Accepts("ssh-ed25519"); got != want {
			t.Errorf("%s: got %v", list, got)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("Include /c /*\nMatch User=a Address 10.0.0.0/8\nAuthorizedKeysFile %h/x \"y\" # z\n")
	f.Add("Match\nMatch =\nDenyUsers @\nPubkeyAcceptedAlgorithms \"\"")
	f.Fuzz(func(t *testing.T, text string) {
		settings := sshd.Config{Main: "/c", Files: map[string]string{"/c": text}}.Settings(sshd.Login{Account: sshd.Account{Name: "a", Home: "/h"}})
		settings.Excludes()
		settings.Accepts("ssh-ed25519")
		for _, file := range settings.KeyFiles() {
			if !strings.HasPrefix(file, "/") {
				t.Errorf("%q is not absolute", file)
			}
		}
	})
}

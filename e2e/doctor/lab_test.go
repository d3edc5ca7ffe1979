package doctor_test

import (
	"net"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

const password = "correct horse"

// A lab is one sshd with an account for each thing that can be wrong.
type lab struct {
	server *sshuretest.SSHD
	key    *sshuretest.Key // in every account's authorized_keys
	ca     sshuretest.CA
}

const labSetup = `
options() { sed -i "s|^|$2 |" "/home/$1/.ssh/authorized_keys"; }
options forced 'command="echo backups only"'
options office 'from="192.0.2.0/24,!192.0.2.9"'
options lapsed 'expiry-time="20200101"'
options restricted restrict
options typo no-agent-fowarding
chmod 777 /home/openhome
chmod 666 /home/openfile/.ssh/authorized_keys
chown alice /home/foreign/.ssh/authorized_keys
chmod 644 /home/foreign/.ssh/authorized_keys
chown root /home/rootowned/.ssh/authorized_keys
fold -w 75 /home/alice/.ssh/authorized_keys >/home/wrapped/.ssh/authorized_keys
chage -d 0 stale
chage -E 1 ended
echo 'echo Welcome aboard' >/home/noisy/.bashrc
mkdir -p /etc/ssh/keys /etc/ssh/principals
: >/etc/ssh/keys/moved
echo deployers >/etc/ssh/principals/mapped
cp /home/alice/.ssh/authorized_keys /etc/ssh/revoked
`

func newLab(t *testing.T) *lab {
	l := &lab{key: sshuretest.NewKey(t, sshuretest.Ed25519), ca: sshuretest.NewCA(t)}
	accounts := []sshuretest.Account{
		{Name: "alice"},
		{Name: "admin", Sudo: "ALL=(ALL) NOPASSWD: ALL"},
		{Name: "sudoer", Password: password, Sudo: "ALL=(ALL) ALL"},
		{Name: "limited", Sudo: "ALL=(ALL) NOPASSWD: /bin/ls"},
		{Name: "keysonly", Password: password},
		{Name: "passwordonly", Password: password},
		{Name: "twofactor", Password: password},
		{Name: "stale", Password: password},
		{Name: "contractor", Groups: []string{"outsiders"}},
		{Name: "nologin", Shell: "/usr/sbin/nologin"},
		{Name: "noshell", Shell: "/bin/gone"},
		{Name: "noisy", Shell: "/bin/bash"},
	}
	for _, name := range strings.Fields("root forced office lapsed typo restricted openhome openfile foreign rootowned wrapped ended denied moved mapped revoked noforward sftponly ecdsaonly") {
		accounts = append(accounts, sshuretest.Account{Name: name})
	}
	for i := range accounts {
		accounts[i].Keys = []*sshuretest.Key{l.key}
	}
	l.server = sshuretest.NewSSHD(t, sshuretest.Config{Accounts: accounts, UserCA: l.ca, Setup: labSetup, Lines: []string{
		"MaxStartups 200", "PermitRootLogin no", "DenyUsers denied", "DenyGroups outsiders", "Subsystem sftp /usr/lib/openssh/sftp-server",
		"Match User keysonly", "PasswordAuthentication no", "KbdInteractiveAuthentication no",
		"Match User passwordonly", "PubkeyAuthentication no",
		"Match User twofactor", "AuthenticationMethods publickey,password",
		"Match User moved", "AuthorizedKeysFile /etc/ssh/keys/%u",
		"Match User mapped", "AuthorizedPrincipalsFile /etc/ssh/principals/%u",
		"Match User revoked", "RevokedKeys /etc/ssh/revoked",
		"Match User noforward", "AllowTcpForwarding no",
		"Match User sftponly", "ForceCommand internal-sftp",
		"Match User ecdsaonly", "PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256",
	}})
	for _, name := range []string{"open", "closed", "dead"} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.server.Path("/run/" + name + ".sock")})
		if err != nil {
			t.Fatal(err)
		}
		listener.SetUnlinkOnClose(false)
		t.Cleanup(func() { listener.Close() })
		if name == "dead" {
			listener.Close()
		}
	}
	l.server.Run("chmod 666 /run/open.sock /run/dead.sock; chmod 660 /run/closed.sock")
	return l
}

// serve starts a TCP server on loopback, and returns its port.
func serve(t *testing.T, handle func(net.Conn)) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

package ssh_test

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// records holds the data of the SSHFP records (RFC 4255) for the first label of each name.
type records map[string][][]byte

// withDNS is [ownNetwork] where the host's resolver is one that has these records, and
// says that they are signed unless the name starts with "unsigned".
func withDNS(t *testing.T, host *sshuretest.SSHD, zone records) {
	host.Run(`rm -f /etc/resolv.conf; printf 'nameserver 127.0.0.1\noptions edns0 trust-ad\n' >/etc/resolv.conf`)
	ownNetwork(t)
	server, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	go func() {
		for query := make([]byte, 4096); ; {
			n, client, err := server.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = server.WriteTo(zone.answer(query[:n]), client)
		}
	}()
}

func (zone records) answer(query []byte) []byte {
	const header, sshfp, authentic = 12, 44, 0x20
	question := query[header : header+bytes.IndexByte(query[header:], 0)+5]
	label := string(question[1 : 1+question[0]])
	found := zone[label]
	if question[len(question)-3] != sshfp {
		found = nil
	}
	reply := slices.Concat(query[:2], []byte{0x81, 0x80, 0, 1, 0, byte(len(found)), 0, 0, 0, 0}, question)
	if !strings.HasPrefix(label, "unsigned") {
		reply[3] |= authentic
	}
	for _, data := range found {
		reply = append(reply, 0xc0, header, 0, sshfp, 0, 1, 0, 0, 0, 60)
		reply = append(binary.BigEndian.AppendUint16(reply, uint16(len(data))), data...)
	}
	return reply
}

// fingerprints returns the two records of an RSA key.
func fingerprints(key []byte) (short, long []byte) {
	one, two := sha1.Sum(key), sha256.Sum256(key)
	return append([]byte{1, 1}, one[:]...), append([]byte{1, 2}, two[:]...)
}

// regressRecords are those that OpenSSH's sshfp-connect asks for.
func regressRecords(host *sshuretest.SSHD) records {
	key, _ := base64.StdEncoding.DecodeString(strings.Fields(host.ReadFile("/usr/lib/openssh/regress/rsa_openssh.pub"))[1])
	short, long := fingerprints(key)
	badShort, badLong := fingerprints(nil)
	return records{
		"sshtest": {short, long}, "sshtest-sha1": {short}, "sshtest-sha256": {long},
		"sshtest-bad": {badShort, long}, "sshtest-sha1-bad": {badShort}, "sshtest-sha256-bad": {badLong},
	}
}

func TestVerifyHostKeyDNS(t *testing.T) {
	t.Parallel()
	key, user := sshuretest.NewKey(t, sshuretest.RSA), sshuretest.NewKey(t, sshuretest.Ed25519)
	host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{user}}}})
	program := copyBinary(t, sshuretest.TempDir(t))
	host.WriteFile("/root/.ssh/known_hosts", "changed.example.test "+user.Authorized(), 0o600)
	host.WriteFile("/root/.ssh/config", fmt.Sprintf("VerifyHostKeyDNS yes\nBatchMode yes\nUser alice\nIdentityFile %s\nProxyCommand /usr/sbin/sshd -i -f /dev/null -o UsePAM=yes -h %s\n", user.Path, key.Path), 0o600)
	_, right := fingerprints(key.PublicKey().Marshal())
	_, wrong := fingerprints(nil)
	withDNS(t, host, records{"new": {right}, "changed": {right}, "unsigned": {right}, "wrong": {wrong}})
	for label, cause := range map[string]string{"new": "", "changed": "", "unsigned": "host_key_unknown", "wrong": "host_key_unknown"} {
		name := label + ".example.test"
		if got := sshuretest.Run(t, host.Command("ssh", name, "true")); (got.Code == 0) != (cause == "") {
			t.Fatalf("ssh %s, so the set-up is wrong: %v", name, got)
		}
		got := sshuretest.Run(t, host.Command(program, "run", "--json", name, "--", "true"))
		if (got.Code == 0) != (cause == "") || !strings.Contains(got.Stdout, cause) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

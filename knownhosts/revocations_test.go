package knownhosts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshuretest"
)

// makeKRL has ssh-keygen compile a revocation list.
func makeKRL(t *testing.T, authority, spec string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "krl")
	if r := sshuretest.Run(t, exec.Command(sshuretest.Program(t, "ssh-keygen"), "-k", "-f", path, "-s", authority, write(t, spec))); r.Code != 0 {
		t.Fatal(r)
	}
	return path
}

func TestRevocationListsAgreeWithSSHKeygen(t *testing.T) {
	t.Parallel()
	ca, otherCA := sshuretest.NewCA(t), sshuretest.NewCA(t)
	files := map[string]ssh.PublicKey{}
	var keys []*sshuretest.Key
	for range 4 {
		k := sshuretest.NewKey(t, sshuretest.Ed25519)
		keys, files[k.Path+".pub"] = append(keys, k), k.PublicKey()
		cert := ca.Issue(t, k, ssh.Certificate{ValidPrincipals: []string{"web"}})
		files[cert.Path] = cert.Certificate
	}
	for _, serial := range []uint64{1, 4, 5, 6, 99, 100, 5000, 5001, 9000, 9001, 9002, 9038, 9040, 1 << 60} {
		for _, signer := range []sshuretest.CA{ca, otherCA} {
			cert := signer.Issue(t, keys[3], ssh.Certificate{ValidPrincipals: []string{"web"}, Serial: serial, KeyId: fmt.Sprint("id", serial)})
			files[cert.Path] = cert.Certificate
		}
	}
	var bitmap string
	for serial := 9000; serial < 9040; serial += 2 {
		bitmap += fmt.Sprintf("serial: %d\n", serial)
	}
	for _, c := range []struct{ authority, spec string }{
		{ca.Path + ".pub", "serial: 5\nserial: 100-5000\nid: id1\n" + bitmap},
		{"none", "id: id6\nserial: 1152921504606846976\n"},
		{ca.Path + ".pub", "key: " + keys[0].Authorized() + "sha1: " + keys[1].Authorized() + "sha256: " + keys[2].Authorized()},
		{ca.Path + ".pub", "key: " + otherCA.Authorized()},
	} {
		path := makeKRL(t, c.authority, c.spec)
		list, err := knownhosts.ReadRevocations(path)
		if err != nil {
			t.Fatal(err)
		}
		query := exec.Command(sshuretest.Program(t, "ssh-keygen"), "-Q", "-f", path)
		for file := range files {
			query.Args = append(query.Args, file)
		}
		answers := sshuretest.Run(t, query).Stdout
		if strings.Count(answers, "\n") != len(files) || !strings.Contains(answers, "REVOKED") {
			t.Fatalf("ssh-keygen answered:\n%s", answers)
		}
		for answer := range strings.Lines(answers) {
			file, _, _ := strings.Cut(answer, " ")
			if got := list.Contains(files[file]); got != strings.Contains(answer, "REVOKED") {
				t.Errorf("Contains = %v, but ssh-keygen says %sfor:\n%s", got, answer, c.spec)
			}
		}
		whole := read(t, path)
		if _, err := knownhosts.ReadRevocations(write(t, whole[:len(whole)-1])); err == nil {
			t.Error("a truncated list was read")
		}
	}
}

func TestRevokedKeysAsText(t *testing.T) {
	list, err := knownhosts.ReadRevocations(write(t, "\ufeff# lost\r\n\r\n"+text(1)+" laptop\r\n"))
	if err != nil || !list.Contains(key(1)) || list.Contains(key(2)) {
		t.Errorf("%+v, %v", list, err)
	}
	if _, err := knownhosts.ReadRevocations(write(t, text(1)+"\nweb "+text(2))); err == nil || !strings.Contains(err.Error(), ":2: ") {
		t.Errorf("a line that is no key: %v", err)
	}
}

func FuzzReadRevocations(f *testing.F) {
	header := "SSHKRL\n\x00\x00\x00\x00\x01" + strings.Repeat("\x00", 32)
	f.Add(header + "\x01\x00\x00\x00\x1a" + strings.Repeat("\x00", 8) + "\x22\x00\x00\x00\x0d" + strings.Repeat("\xff", 8) + "\x00\x00\x00\x01\x03")
	f.Add(text(1))
	f.Fuzz(func(t *testing.T, content string) {
		path := write(t, content)
		if list, err := knownhosts.ReadRevocations(path); err == nil && list.Contains(key(1)) {
			if !list.Contains(&ssh.Certificate{Key: key(2), SignatureKey: key(1), Serial: 1<<64 - 1}) {
				t.Error("a revoked authority's certificate is not revoked")
			}
		}
	})
}

func TestRevocationsFromAPipe(t *testing.T) {
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	_, _ = w.WriteString(key.Authorized())
	w.Close()
	list, err := knownhosts.ReadRevocations(fmt.Sprint("/dev/fd/", r.Fd()))
	if err != nil || !list.Contains(key.PublicKey()) {
		t.Errorf("the key is not revoked: %v", err)
	}
}

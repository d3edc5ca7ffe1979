package authkeys_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/sshuretest"
)

const (
	oldKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMh+XqPeE5SZ77r82xFwADrh645kHl4S8LikfkYFuJ9S"
	newKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
)

func key(line string) ssh.PublicKey { return authkeys.File(line).Entries()[0].Key }

func Example() {
	file := authkeys.File("# the team\n" + `from="10.0.0.0/8" ` + oldKey + " old")

	line := file.Find(key(oldKey))[0]
	line.Key, line.Comment = key(newKey), "new"
	fmt.Printf("%s", file.Add(line).Remove(key(oldKey)))
	// Output:
	// # the team
	// from="10.0.0.0/8" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g new
}

// lines are ways to write a key, KIND and BLOB, and to fail to.
var lines = []string{
	"KIND BLOB", "KIND BLOB\r\n", " \tKIND\t BLOB  a comment \n", "#KIND BLOB\n", "  # KIND BLOB\n",
	"restrict,pty KIND BLOB\n", `environment="A=b c\" d,e",pty` + "\tKIND BLOB\n", `environment="A=b KIND BLOB` + "\n",
	"ssh-dss BLOB\n", "BLOB\n", "KIND BLOBx\n", newKey + " KIND BLOB\n", newKey + " x\rKIND BLOB\n",
	"\xef\xbb\xbfKIND BLOB\n", "KIND BLOB\x00junk\n", "\x00KIND BLOB\n", "junk\n\x00\x00\nKIND BLOB\n", "rsa-sha2-512 BLOB\n",
}

func TestFindsWhatSSHDTakes(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{})
	rsa := sshuretest.NewKey(t, sshuretest.RSA)
	fields := strings.Fields(rsa.Authorized())
	for _, line := range lines {
		content := strings.NewReplacer("KIND", fields[0], "BLOB", fields[1]).Replace(line)
		host.WriteFile("/home/alice/.ssh/authorized_keys", content, 0o600)
		client, err := ssh.Dial("tcp", host.Addr(), host.ClientConfig(ssh.PublicKeys(rsa.Signer)))
		if err == nil {
			client.Close()
		}
		if found := len(authkeys.File(content).Find(rsa.PublicKey())) > 0; found != (err == nil) {
			t.Errorf("%q: found is %v, but sshd says: %v", line, found, err)
		}
	}
}

func TestEditsLeaveOtherLines(t *testing.T) {
	others := "# " + oldKey + "\r\n\n\xff\xfe not a key\n  " + newKey + "  spaced \r\n"
	file := authkeys.File(oldKey + " one\n" + others + `from="a" ` + oldKey + " two")
	if got := file.Remove(key(oldKey)); string(got) != others {
		t.Errorf("Remove left %q", got)
	}
	entry := authkeys.Entry{Key: key(newKey), Options: authkeys.Options{"restrict"}, Comment: "no\nnew line"}
	want := string(file) + "\nrestrict " + newKey + " no new line\n"
	if got := file.Add(entry).Add(entry); string(got) != want {
		t.Errorf("Add gave %q", got)
	}
}

func TestOptions(t *testing.T) {
	options := authkeys.File(`FROM="a,b",command="echo \"x y\"",Expiry-Time="203001021504Z" ` + oldKey).Entries()[0].Options
	if command, _ := options.Get("command"); command != `echo "x y"` {
		t.Errorf("command = %q", command)
	}
	if expiry, ok := options.Expiry(); !ok || !expiry.Equal(time.Date(2030, 1, 2, 15, 4, 0, 0, time.UTC)) {
		t.Errorf("expiry = %v", expiry)
	}
	if got := options.Without("command", "expiry-time").String(); got != `FROM="a,b"` {
		t.Errorf("Without left %s", got)
	}
}

func TestReadKeys(t *testing.T) {
	read := func(text string) ([]string, error) {
		path := filepath.Join(t.TempDir(), "keys")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		entries, err := authkeys.ReadKeys(path)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.String())
		}
		return got, err
	}
	clean := "# two keys\n" + oldKey + " a\n\nrestrict " + newKey + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\xef\xbb\xbf" + clean, wide, strings.ReplaceAll(clean, "\n", " \r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		if got, err := read(text); err != nil || !slices.Equal(got, []string{oldKey + " a", "restrict " + newKey}) {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
	private := sshuretest.NewKey(t, sshuretest.Ed25519)
	for _, passphrase := range []string{"", "secret"} {
		if got, err := read(private.PEM(t, passphrase)); err != nil || !strings.HasPrefix(private.Authorized(), got[0]) {
			t.Errorf("a private key gave %q, %v", got, err)
		}
	}
	for text, want := range map[string]string{oldKey + "\n" + newKey[:40]: "keys:2: not a public key", "# none\n": "holds no key"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzEdit(f *testing.F) {
	for _, line := range lines {
		f.Add([]byte(strings.NewReplacer("KIND BLOB", oldKey).Replace(line)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		old := key(oldKey)
		without := authkeys.File(data).Remove(old)
		with := without.Add(authkeys.Entry{Key: old})
		if len(without.Find(old)) != 0 || len(with.Find(old)) != 1 || len(with.Entries()) != len(without.Entries())+1 {
			t.Errorf("without: %q, with: %q", without, with)
		}
		if got := string(with.Remove(old)); got != string(without) && got != string(without)+"\n" {
			t.Errorf("%q became %q", without, got)
		}
	})
}

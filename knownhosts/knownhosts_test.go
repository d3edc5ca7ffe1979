package knownhosts_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
)

// key returns the n-th of a fixed series of keys.
func key(n int) ssh.PublicKey {
	public := make(ed25519.PublicKey, ed25519.PublicKeySize)
	binary.BigEndian.PutUint64(public, uint64(n))
	k, _ := ssh.NewPublicKey(public)
	return k
}

func text(n int) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key(n)))) }

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "known_hosts")
	if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func host(name string, n int) knownhosts.Host {
	return knownhosts.Host{Name: name, Keys: []ssh.PublicKey{key(n)}}
}

func Example() {
	const line = "*.example.com,!old.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	file := knownhosts.Parse("known_hosts", []byte(line))
	presented := key(1)

	verdict, entry := knownhosts.Judge(file.Lookup(knownhosts.Name("Web.example.com", 22)), presented)
	fmt.Println(verdict == knownhosts.Trusted, entry.Where())
	verdict, _ = knownhosts.Judge(file.Lookup(knownhosts.Name("old.example.com", 22)), presented)
	fmt.Println(verdict == knownhosts.Unknown)
	// Output:
	// true known_hosts:1
	// true
}

func TestLookup(t *testing.T) {
	const postQuantum = "ssh-mldsa44-ed25519@openssh.com"
	lines := []string{
		1:  "WEB,192.0.2.1 " + text(1) + " a comment",
		2:  "# web " + text(2),
		3:  " \t[web]:2222\t" + text(3),
		4:  xknownhosts.HashHostname("web") + " " + text(4),
		5:  "w?b*,!web2 " + text(5),
		6:  "@cert-authority * " + text(6),
		7:  "@revoked [web]:* " + text(7),
		8:  "@other web " + text(8),
		9:  "web ssh-ed25519 AAAA",
		10: "web " + strings.Replace(text(10), "ssh-ed25519", "ssh-rsa", 1),
		11: "|1|short|hash " + text(11),
		12: "pq " + postQuantum + " " + base64.StdEncoding.EncodeToString(ssh.Marshal(struct{ Type, Key string }{postQuantum, "key"})),
	}[1:]
	for _, content := range []string{strings.Join(lines, "\n"), "\ufeff" + strings.Join(lines, "\r\n") + "\r\n\r\n"} {
		file, err := knownhosts.ReadFile(write(t, content))
		if err != nil {
			t.Fatal(err)
		}
		numbers := func(entries []knownhosts.Entry) (n []int) {
			for _, e := range entries {
				n = append(n, e.Line)
			}
			return n
		}
		for name, want := range map[string][]int{"Web": {1, 4, 5, 6}, "web2": {6}, "web3": {5, 6}, "192.0.2.1": {1, 6}, "[web]:2222": {3, 6, 7}, "pq": {6, 12}} {
			if got := numbers(file.Lookup(name)); !slices.Equal(got, want) {
				t.Errorf("%s: lines %v, want %v", name, got, want)
			}
		}
		if got := numbers(file.Malformed("web")); !slices.Equal(got, []int{9, 10}) {
			t.Errorf("malformed lines: %v", got)
		}
	}
}

func TestEditsKeepOtherLines(t *testing.T) {
	others := "# \xff odd\r\n\r\nbroken line\n@revoked web " + text(7) + "\n"
	path := write(t, others+"Web,192.0.2.1\t"+text(1)+" note\r\n"+xknownhosts.HashHostname("web")+" "+text(2)+"\ndb "+text(3))
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	var conflict *knownhosts.ConflictError
	if err := knownhosts.Add(t.Context(), link, host("web", 4)); !errors.As(err, &conflict) || conflict.Entry.Line != 5 {
		t.Errorf("Add of a second key: %v", err)
	}
	if err := errors.Join(
		knownhosts.Add(t.Context(), link, host("web", 1)),
		knownhosts.Add(t.Context(), link, host("new", 5)),
		knownhosts.Replace(t.Context(), link, host("web", 4)),
	); err != nil {
		t.Fatal(err)
	}
	want := others + "192.0.2.1\t" + text(1) + " note\r\ndb " + text(3) + "\nnew " + text(5) + "\nweb " + text(4) + "\n"
	if got := read(t, path); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("mode: %v, %v", info, err)
	}
}

func TestEditsRefuseWhatWouldDamageTheFile(t *testing.T) {
	for _, c := range []struct{ content, name string }{{"", "a b"}, {"", "a\nb"}, {"", "*"}, {"", "a,b"}, {"", "@revoked"}, {"", ""}, {"\xff\xfe#\x00", "web"}} {
		path := write(t, c.content)
		if err := knownhosts.Add(t.Context(), path, host(c.name, 1)); err == nil || read(t, path) != c.content {
			t.Errorf("%q in %q: error %v, file %q", c.name, c.content, err, read(t, path))
		}
	}
}

func TestParallelWritersLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "known_hosts")
	var wg sync.WaitGroup
	for i := range 24 {
		wg.Go(func() {
			own := host(fmt.Sprint("host", i), 1000+i)
			own.Hash = i%2 == 0
			err := errors.Join(knownhosts.Add(t.Context(), path, host("shared", 1)), knownhosts.Add(t.Context(), path, own))
			own.Keys[0] = key(i)
			if err := errors.Join(err, knownhosts.Replace(t.Context(), path, own)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	content := read(t, path)
	file := knownhosts.Parse(path, []byte(content))
	for i := range 24 {
		if entries := file.Lookup(fmt.Sprint("host", i)); len(entries) != 1 || !pubkey.Same(entries[0].Key, key(i)) {
			t.Errorf("host%d: %v", i, entries)
		}
	}
	if strings.Count(content, "\n") != 25 || strings.Count(content, "|1|") != 12 {
		t.Errorf("want 25 lines, 12 of them hashed:\n%s", content)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("@cert-authority *.a,!b "+text(1)+"\n"+xknownhosts.HashHostname("b")+" "+text(2), "b")
	f.Add("@revoked\n|1||\n,, x", "")
	f.Fuzz(func(t *testing.T, content, name string) {
		lines := strings.Split(content, "\n")
		for _, e := range knownhosts.Parse("f", []byte(content)).Lookup(name) {
			if e.Key == nil || !strings.Contains(lines[e.Line-1], e.Hosts) {
				t.Errorf("entry %+v does not stand on its line", e)
			}
		}
	})
}

package keyring_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/keyring"
)

func Example() {
	dir, _ := os.MkdirTemp("", "keyring")
	defer os.RemoveAll(dir)
	ring, err := keyring.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	_, private, _ := ed25519.GenerateKey(nil)
	key, _ := keyring.NewKey(private, keyring.Pending)

	ctx := context.Background()
	web := keyring.Ref{Name: "web", User: "root", HostName: "192.0.2.10", Port: 22}
	_, err = ring.Update(ctx, web, func(r *keyring.Record) error {
		r.AddKey(key)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	web.Name = "another-alias"
	access, _ := ring.Lookup(ctx, web)
	fmt.Println(access.Keys[0].Signer.PublicKey().Type())
	// Output: ssh-ed25519
}

var web = keyring.Ref{Name: "web", User: "root", HostName: "192.0.2.10", Port: 22}

func open(t *testing.T, dir string) *keyring.Keyring {
	t.Helper()
	ring, err := keyring.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func update(t *testing.T, ring *keyring.Keyring, ref keyring.Ref, edit func(*keyring.Record)) *keyring.Record {
	t.Helper()
	r, err := ring.Update(t.Context(), ref, func(r *keyring.Record) error {
		edit(r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// add stores a new key for ref, under ref's name.
func add(t *testing.T, ring *keyring.Keyring, ref keyring.Ref, state keyring.KeyState) keyring.Key {
	t.Helper()
	_, private, _ := ed25519.GenerateKey(nil)
	key, err := keyring.NewKey(private, state)
	if err != nil {
		t.Fatal(err)
	}
	return *update(t, ring, ref, func(r *keyring.Record) {
		r.AddName(keyring.Name{Typed: ref.Name, User: ref.User, Port: ref.Port})
		r.AddKey(key)
	}).Key(key.Public)
}

func lookup(t *testing.T, ring *keyring.Keyring, ref keyring.Ref) keyring.Access {
	t.Helper()
	access, err := ring.Lookup(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	return access
}

func offers(t *testing.T, ring *keyring.Keyring, ref keyring.Ref, want ...keyring.Key) {
	t.Helper()
	if got := lookup(t, ring, ref).Keys; !slices.EqualFunc(got, want, func(c keyring.Candidate, k keyring.Key) bool { return c.Source == k.Source() }) {
		t.Errorf("%v is offered %v, want %v", ref, got, want)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	ring := open(t, dir)
	offers(t, ring, web)
	update(t, ring, web, func(*keyring.Record) {})
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder exists")
	}
}

func TestEditingTheConfigHidesNoKey(t *testing.T) {
	ring := open(t, t.TempDir())
	db := keyring.Ref{Name: "db", User: "root", HostName: "192.0.2.11", Port: 22}
	webs, old, dbs := add(t, ring, web, keyring.Current), add(t, ring, db, keyring.Archived), add(t, ring, db, keyring.Current)

	edited := web
	edited.Port, edited.Via = 2222, "bastion:22"
	offers(t, ring, edited, webs)
	swapped := db
	swapped.Name = "web"
	offers(t, ring, swapped, dbs, webs, old)
	edited.User = "deploy"
	offers(t, ring, edited)
}

func TestRecordsThatTakeANameAtOnceAreAllFound(t *testing.T) {
	ring := open(t, t.TempDir())
	t.Run("add", func(t *testing.T) {
		for port := range 3 {
			t.Run(fmt.Sprint(port), func(t *testing.T) {
				t.Parallel()
				add(t, ring, keyring.Ref{Name: web.Name, User: web.User, HostName: web.HostName, Port: 1000 + port}, keyring.Current)
			})
		}
	})
	if keys := lookup(t, ring, web).Keys; len(keys) != 3 {
		t.Errorf("got %v", keys)
	}
}

func TestClonesOfferANewCloneFewKeys(t *testing.T) {
	ring, hostKey := open(t, t.TempDir()), keyring.PublicKeyOf(newKey(t).PublicKey())
	for port, want := range []int{2, 4, 3, 3} {
		clone := keyring.Ref{Name: fmt.Sprint("clone", port), User: web.User, HostName: web.HostName, Port: 1000 + port}
		add(t, ring, clone, keyring.Archived)
		add(t, ring, clone, keyring.Current)
		update(t, ring, clone, func(r *keyring.Record) { r.Keys[0].HostKey, r.Keys[1].HostKey = hostKey, hostKey })
		if keys, err := ring.KeysAt(t.Context(), web.User, hostKey); err != nil || len(keys) != want {
			t.Errorf("with %d clones: %d keys, want %d: %v", port+1, len(keys), want, err)
		}
	}
}

func TestNameThatHasLeft(t *testing.T) {
	ring, copied := open(t, t.TempDir()), open(t, t.TempDir())
	rebuilt, bare := web, keyring.Ref{Name: "web", User: "me", HostName: "web", Port: 22}
	rebuilt.HostName = "192.0.2.11"
	for left, ref := range []keyring.Ref{rebuilt, web} {
		add(t, ring, ref, keyring.Current)
		update(t, ring, ref, func(r *keyring.Record) {
			r.AddName(keyring.Name{Typed: "web", User: "me", Port: 22, Supplied: true, Left: left})
		})
	}
	if _, err := copied.Import(t.Context(), ring); err != nil {
		t.Fatal(err)
	}
	if got := lookup(t, copied, bare); len(got.Keys) != 2 || len(got.Routes) != 1 || got.Routes[0].HostName != rebuilt.HostName {
		t.Errorf("a copy has %v", got)
	}
	update(t, ring, web, func(r *keyring.Record) { r.Names[0].Left++ })
	if _, err := copied.Import(t.Context(), ring); err != nil {
		t.Fatal(err)
	}
	if r, err := copied.Get(t.Context(), web); err != nil || r.Names[0].Left != 2 {
		t.Errorf("a renewed copy has %+v, %v", r, err)
	}
	update(t, copied, rebuilt, func(r *keyring.Record) { _ = r.Forget() })
	if got := lookup(t, copied, bare); len(got.Routes) != 0 {
		t.Errorf("the name went back to %v", got.Routes)
	}
}

func TestRoutes(t *testing.T) {
	ring := open(t, t.TempDir())
	add(t, ring, web, keyring.Current)
	moved, pending := keyring.Route{Port: 2222}, keyring.Route{Port: 2223}
	update(t, ring, web, func(r *keyring.Record) {
		r.Routes, r.Guard = []keyring.Route{moved}, &keyring.Guard{ID: "g", Route: pending}
		r.AddName(keyring.Name{Typed: "listed", User: "me", Port: 22, Supplied: true})
	})
	supplied := func(port int) keyring.Route { return keyring.Route{HostName: web.HostName, User: "root", Port: port} }
	for _, c := range []struct {
		ref  keyring.Ref
		want []keyring.Route
	}{
		{web, []keyring.Route{moved, pending}},
		{keyring.Ref{Name: "alias", User: "root", HostName: web.HostName, Port: 2222}, []keyring.Route{pending}},
		{keyring.Ref{Name: "web", User: "root", HostName: "198.51.100.1", Port: 22}, []keyring.Route{{}, moved, pending}},
		{keyring.Ref{Name: "web", User: "root", HostName: web.HostName, Port: 22, Via: "bastion:22"}, []keyring.Route{moved, pending}},
		{keyring.Ref{Name: "web", User: "root", HostName: web.HostName, Port: 2200}, nil},
		{keyring.Ref{Name: "listed", User: "me", HostName: "listed", Port: 22}, []keyring.Route{supplied(2222), supplied(2223), supplied(0)}},
		{keyring.Ref{Name: "listed", User: "root", HostName: "198.51.100.1", Port: 2200}, nil},
	} {
		if got := lookup(t, ring, c.ref); !slices.Equal(got.Routes, c.want) || len(got.Keys) != 1 {
			t.Errorf("%v: got %v, want one key and %v", c.ref, got, c.want)
		}
	}
}

func TestOneBrokenKeyHidesNoOther(t *testing.T) {
	ring := open(t, t.TempDir())
	missing, garbled := add(t, ring, web, keyring.Current), add(t, ring, web, keyring.Pending)
	add(t, ring, web, keyring.Archived)
	if err := errors.Join(os.Remove(missing.Source()), os.WriteFile(garbled.Source(), []byte("x"), 0o600)); err != nil {
		t.Fatal(err)
	}
	update(t, ring, web, func(r *keyring.Record) { r.Routes = []keyring.Route{{Port: 1}} })
	if keys := lookup(t, ring, web).Keys; keys[0].Err == nil || keys[1].Err == nil || keys[2].Signer == nil {
		t.Errorf("got %v", keys)
	}
}

func TestDamagedOrNewerRecordIsLeftAlone(t *testing.T) {
	ring := open(t, t.TempDir())
	file := filepath.Join(filepath.Dir(add(t, ring, web, keyring.Current).Source()), "record.json")
	good, _ := os.ReadFile(file)
	for text, want := range map[string]string{
		"":                "record.json:1: damaged",
		string(good[:40]): "record.json:4: damaged",
		"{}":              "no format version",
		strings.Replace(string(good), `"version": 1`, `"version": 2, "keys": 7`, 1): "newer sshure",
		strings.Replace(string(good), "current", "golden", 1):                       "known state",
		strings.Replace(string(good), "AAAA", "A", 1):                               "not a public key",
		strings.Replace(string(good), ".10", ".11", 1):                              "kept elsewhere",
		strings.Replace(string(good), `"web"`, `"web\nProxyCommand x"`, 1):          "control character",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, lookupErr := ring.Lookup(t.Context(), web)
		_, updateErr := ring.Update(t.Context(), web, (*keyring.Record).Forget)
		for _, err := range []error{lookupErr, updateErr} {
			if damage, ok := errors.AsType[*keyring.FormatError](err); !ok || !strings.Contains(damage.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
		if after, _ := os.ReadFile(file); string(after) != text {
			t.Errorf("%q was overwritten", text)
		}
	}
}

func TestClaimEndsWithItsProcess(t *testing.T) {
	child := exec.Command("true")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	dead, elsewhere := keyring.NewClaim("rotate"), keyring.NewClaim("rotate")
	dead.PID, elsewhere.PID, elsewhere.PIDs = child.Process.Pid, child.Process.Pid, "another machine"
	var r keyring.Record
	if err := errors.Join(r.Take(dead, time.Hour), r.Take(elsewhere, time.Hour)); err != nil {
		t.Errorf("a dead holder blocks: %v", err)
	}
	if err := r.Take(keyring.NewClaim("adopt"), time.Hour); err == nil {
		t.Error("a holder on another machine was taken for dead")
	}
}

func TestPrivateKeysAreNotPrinted(t *testing.T) {
	ring := open(t, t.TempDir())
	key := add(t, ring, web, keyring.Current)
	record, _ := os.ReadFile(filepath.Join(filepath.Dir(key.Source()), "record.json"))
	if text := fmt.Sprintf("%s %v %+v %#v", record, key, key, key); strings.Contains(text, "PRIVATE") || strings.Contains(text, "45 45 45") || strings.Contains(text, "0x2d, 0x2d") {
		t.Error(text)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"version":1,"user":"root","hostname":"192.0.2.10","port":22,"names":[{"typed":"a \"b\"","supplied":true}],"routes":[{"user":"#"}],"guard":{}}`)
	f.Add(`{"version":1,"user":"root","hostname":"192.0.2.10","port":22,"keys":[{}],"bootstrap":{"public":""}}`)
	f.Fuzz(func(t *testing.T, text string) {
		ring := open(t, t.TempDir())
		if err := os.WriteFile(filepath.Join(filepath.Dir(add(t, ring, web, keyring.Current).Source()), "record.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ring.Update(t.Context(), web, func(r *keyring.Record) error {
			r.AddName(keyring.Name{Typed: "alias"})
			return nil
		})
		if _, damaged := errors.AsType[*keyring.FormatError](err); err != nil && !damaged {
			t.Error(err)
		}
	})
}

// The fixture holds keys that were made for it and open nothing. Every later
// version must read it as it is.
func TestOpensVersion1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	ring, ref := open(t, dir), web
	ref.Via = "198.51.100.1:22"
	r := update(t, ring, ref, func(r *keyring.Record) { r.Claim = nil })
	if len(r.Live()) != 4 || r.Bootstrap.Path != "/home/me/provisioning.pem" || len(r.Rescue) != 1 || r.Guard.ID != "g1" {
		t.Errorf("got %+v", r)
	}
	for ref, routes := range map[keyring.Ref]int{
		ref: 2,
		{Name: "web", User: "root", HostName: "edited", Port: 22}:                     3,
		{Name: "listed", User: "me", HostName: "listed", Port: 22}:                    3,
		{Name: "new", User: "root", HostName: ref.HostName, Port: 2222, Via: ref.Via}: 1,
	} {
		access := lookup(t, ring, ref)
		if len(access.Routes) != routes || len(access.Keys) != 5 || slices.ContainsFunc(access.Keys, func(c keyring.Candidate) bool { return c.Signer == nil }) {
			t.Errorf("%v: got %v", ref, access)
		}
	}
}

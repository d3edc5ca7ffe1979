package vault_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/testvault"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/keyring/vault"
)

func Example() {
	ring, err := vault.Open("vault://secret/sshure")
	if err != nil {
		log.Fatal(err)
	}
	client := sshure.Client{Keyring: ring}
	defer client.Close()
	fmt.Println(client.Keyring)
	// Output: vault://secret/sshure
}

var web = keyring.Ref{Name: "web", User: "root", HostName: "192.0.2.10", Port: 22}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey(state keyring.KeyState) keyring.Key {
	_, private, _ := ed25519.GenerateKey(nil)
	return must(keyring.NewKey(private, state))
}

func adding(keys ...keyring.Key) func(*keyring.Record) error {
	return func(r *keyring.Record) error {
		r.AddName(keyring.Name{Typed: "web"})
		for _, key := range keys {
			r.AddKey(key)
		}
		return nil
	}
}

func TestDocsGiveThePolicyThatIsTested(t *testing.T) {
	if !strings.Contains(string(must(os.ReadFile("../../docs/vault.md"))), testvault.LeastPolicy) {
		t.Error("docs/vault.md has another policy")
	}
}

// TestContract holds both stores to one behaviour. Each call of open gives
// another controller's view of the same keyring.
func TestContract(t *testing.T) {
	t.Parallel()
	server := testvault.Start(t)
	client := must(server.Clone())
	client.SetToken(server.Issue("least", testvault.LeastPolicy))
	stores := map[string]func(*testing.T) func() *keyring.Keyring{
		"folder": func(t *testing.T) func() *keyring.Keyring {
			dir := t.TempDir()
			return func() *keyring.Keyring { return must(vault.Open(dir)) }
		},
		"vault": func(t *testing.T) func() *keyring.Keyring {
			path := "secret/sshure/hosts/" + t.Name() // each test has a keyring of its own within the policy
			return func() *keyring.Keyring { return must(vault.New(client, path)) }
		},
	}
	for store, fresh := range stores {
		for name, test := range contract {
			t.Run(store+"/"+name, func(t *testing.T) { test(t, fresh(t)) })
		}
	}
}

var contract = map[string]func(*testing.T, func() *keyring.Keyring){
	"starts empty": func(t *testing.T, open func() *keyring.Keyring) {
		if access, records := must(open().Lookup(t.Context(), web)), must(open().Records(t.Context())); len(access.Keys)+len(records) > 0 {
			t.Errorf("got %v and %v", access, records)
		}
	},
	"offers every key by identity and by name": func(t *testing.T, open func() *keyring.Keyring) {
		archived, current := newKey(keyring.Archived), newKey(keyring.Current)
		must(open().Update(t.Context(), web, adding(archived, current)))
		alias, edited := web, web
		alias.Name, edited.Port = "alias", 2222
		for _, ref := range []keyring.Ref{alias, edited} {
			keys := must(open().Lookup(t.Context(), ref)).Keys
			if len(keys) != 2 || keyring.PublicKeyOf(keys[0].Signer.PublicKey()) != current.Public || !keys[1].Archived || keys[1].Err != nil {
				t.Errorf("%v: %v", ref, keys)
			}
		}
	},
	"loses no writer's key": func(t *testing.T, open func() *keyring.Keyring) {
		var writers sync.WaitGroup
		for range 12 {
			writers.Go(func() { must(open().Update(t.Context(), web, adding(newKey(keyring.Pending)))) })
		}
		writers.Wait()
		if records := must(open().Records(t.Context())); len(records) != 1 || len(records[0].Keys) != 12 {
			t.Errorf("got %v", records)
		}
	},
	"runs a change again after a conflict": func(t *testing.T, open func() *keyring.Keyring) {
		runs, ours := 0, newKey(keyring.Pending)
		r := must(open().Update(t.Context(), web, func(r *keyring.Record) error {
			if runs++; runs <= 2 { // once when creating, and once when updating
				must(open().Update(t.Context(), web, adding(newKey(keyring.Pending))))
			}
			return adding(ours)(r)
		}))
		if runs != 3 || len(r.Keys) != 3 {
			t.Errorf("%d runs left %d keys", runs, len(r.Keys))
		}
	},
	"stores nothing of a failed change and deletes no key": func(t *testing.T, open func() *keyring.Keyring) {
		must(open().Update(t.Context(), web, adding(newKey(keyring.Current))))
		for _, change := range []func(*keyring.Record) error{
			func(r *keyring.Record) error { return errors.Join(r.Forget(), errors.New("no")) },
			func(r *keyring.Record) error { r.Keys = nil; return nil },
		} {
			if _, err := open().Update(t.Context(), web, change); err == nil || len(must(open().Get(t.Context(), web)).Live()) != 1 {
				t.Errorf("the change went through: %v", err)
			}
		}
	},
	"holds a claim until it expires": func(t *testing.T, open func() *keyring.Keyring) {
		take := func(claim keyring.Claim, d time.Duration) error {
			_, err := open().Update(t.Context(), web, func(r *keyring.Record) error { return r.Take(claim, d) })
			return err
		}
		first, second := keyring.NewClaim("rotate"), keyring.NewClaim("adopt")
		if _, busy := errors.AsType[*keyring.BusyError](errors.Join(take(first, time.Hour), take(second, time.Hour))); !busy {
			t.Error("both hold it")
		}
		if err := errors.Join(take(first, -time.Second), take(second, time.Hour)); err != nil {
			t.Error(err)
		}
	},
	"merges a copy that has moved on": func(t *testing.T, open func() *keyring.Keyring) {
		old, ours, theirs := newKey(keyring.Current), newKey(keyring.Pending), newKey(keyring.Current)
		must(open().Update(t.Context(), web, adding(old)))
		folder := must(keyring.Open(t.TempDir()))
		must(folder.Import(t.Context(), open()))
		must(open().Update(t.Context(), web, adding(ours)))
		must(folder.Update(t.Context(), web, func(r *keyring.Record) error { return errors.Join(r.Forget(), adding(theirs)(r)) }))
		must(open().Import(t.Context(), folder))
		r := must(open().Get(t.Context(), web))
		for public, want := range map[keyring.PublicKey]keyring.KeyState{old.Public: keyring.Archived, ours.Public: keyring.Imported, theirs.Public: keyring.Current} {
			if _, err := r.Key(public).Signer(); err != nil || r.Key(public).State != want {
				t.Errorf("want %s, got %v (%v)", want, r.Key(public), err)
			}
		}
	},
}

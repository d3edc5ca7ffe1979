package access_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func ExampleAdopt() {
	var client sshure.Client
	defer client.Close()
	for result := range access.Adopt(context.Background(), &client, sshure.Hosts("web1", "web2"), access.Options{}) {
		fmt.Println(result.Host.Name, result.Status(), result.Value.Key, result.Err)
	}
}

// newKeyClient returns a client that knows host as "web".
func newKeyClient(t *testing.T, host sshuretest.Host) (*sshure.Client, *keyring.Keyring) {
	t.Helper()
	home := sshuretest.NewHome(t)
	home.Add("web", host)
	ring, err := keyring.Open(home.State)
	if err != nil {
		t.Fatal(err)
	}
	client := &sshure.Client{ConfigFile: home.Config, Keyring: ring, CacheDir: home.Cache}
	t.Cleanup(func() { client.Close() })
	return client, ring
}

func TestKeysOnAnInProcessHost(t *testing.T) {
	t.Parallel()
	server := sshuretest.NewServer(t, sshuretest.Config{})
	client, ring := newKeyClient(t, server)
	hosts, bootstrap := sshure.Hosts("web"), access.KeySet{Keys: []ssh.PublicKey{server.Key.PublicKey()}}
	for result := range access.Revoke(t.Context(), client, hosts, bootstrap, access.Options{}) {
		if result.Status() != sshure.StatusFailed {
			t.Fatalf("the last way in: %+v", result)
		}
	}
	for result := range access.Adopt(t.Context(), client, hosts, access.Options{Retire: true}) {
		if result.Err != nil || !result.Value.Removed[0].Refused {
			t.Fatalf("%+v", result)
		}
	}

	records, err := ring.Records(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, err = ring.Update(t.Context(), records[0].Ref(), func(r *keyring.Record) error { return r.Take(keyring.NewClaim("guard"), time.Hour) })
	for result := range access.Rotate(t.Context(), client, hosts, access.Options{}) {
		if err != nil || !errors.Is(result.Err, access.ErrBusy) {
			t.Errorf("under another's claim: %v, %v", err, result.Err)
		}
	}
}

// meddle calls interfere at the given login of the work done under ctx.
func meddle(ctx context.Context, login int, interfere func()) context.Context {
	return sshure.WithTrace(ctx, &sshure.Trace{Dial: func(string, string, string, time.Duration, error) {
		if login--; login == 0 {
			interfere()
		}
	}})
}

func TestCancelledRotationSaysWhatToRun(t *testing.T) {
	t.Parallel()
	client, ring := newKeyClient(t, sshuretest.NewSSHD(t, sshuretest.Config{}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for result := range access.Adopt(meddle(ctx, 2, cancel), client, sshure.Hosts("web"), access.Options{Retire: true}) {
		if result.Err == nil || !strings.Contains(result.Err.Error(), "the same sshure adopt command finishes") {
			t.Errorf("got %v", result.Err)
		}
	}
	records, err := ring.Records(t.Context())
	if err != nil || records[0].Claim != nil || len(access.Unfinished(records[0], "web")) != 1 {
		t.Errorf("got %+v, %v", records[0], err)
	}
}

// A controller stalls before its proof for so long that its claim expires.
// Another finishes its work and retires the old key, and only then does the
// first one's proof fail. It must not take the key off the host.
func TestOvertakenControllerUndoesNothing(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"RevokedKeys /etc/ssh/refused"}, Setup: ": >/etc/ssh/refused"})
	slow, ring := newKeyClient(t, host)
	fast := &sshure.Client{ConfigFile: slow.ConfigFile, Keyring: ring, CacheDir: slow.CacheDir}
	defer fast.Close()
	hosts := sshure.Hosts("web")
	ctx := meddle(t.Context(), 2, func() {
		records, _ := ring.Records(t.Context())
		_, err := ring.Update(t.Context(), records[0].Ref(), func(r *keyring.Record) error { return r.Take(*r.Claim, -1) })
		for result := range access.Adopt(t.Context(), fast, hosts, access.Options{Retire: true}) {
			if err != nil || result.Err != nil {
				t.Error(err, result.Err)
			}
		}
		host.Run("cat /home/alice/.ssh/authorized_keys >/etc/ssh/refused")
	})
	for result := range access.Adopt(ctx, slow, hosts, access.Options{}) {
		if !errors.Is(result.Err, access.ErrBusy) {
			t.Errorf("got %v", result.Err)
		}
	}
	host.Run(": >/etc/ssh/refused")
	if _, err := fast.Login(t.Context(), "web"); err != nil {
		t.Error(err)
	}
}

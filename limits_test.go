package sshure_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestMoreKeysThanOneConnectionTakes(t *testing.T) {
	t.Parallel()
	keys := newKeys(t, 71)
	host, home := sshuretest.NewSSHD(t, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "alice", Keys: keys[70:]}, {Name: "bob", Keys: []*sshuretest.Key{keys[0], keys[70]}}},
		Lines:    []string{"MaxAuthTries 100", "Match User bob", "AuthenticationMethods publickey,publickey"},
	}), sshuretest.NewHome(t)
	home.Add("h", host, "IdentityAgent "+sshuretest.NewAgent(t, keys...).Socket, "IdentityFile none", "IdentitiesOnly no")
	if got := home.SSH("h", "true"); got.Code != 0 {
		t.Fatal(got)
	}
	client := clientIn(t, home)
	conn, err := client.Login(t.Context(), "h")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := len(conn.Info().Attempts); got != len(keys) {
		t.Errorf("%d attempts", got)
	}
	if _, err := client.Login(t.Context(), "nobody@h"); !errors.Is(err, sshure.KeyRefused) {
		t.Errorf("with no key that fits: %v", err)
	}
	// A second connection would have lost the first key's success.
	if _, err := client.Login(t.Context(), "bob@h"); !errors.Is(err, sshure.TooManyKeys) || !strings.Contains(err.Error(), "limit of 63") {
		t.Errorf("with two keys: %v", err)
	}
}

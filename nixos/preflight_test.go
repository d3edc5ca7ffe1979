package nixos

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/sshuretest"
)

var rootAccount = sshd.Account{Name: "root", Home: "/root"}

func settingsOf(config string) *sshd.Settings {
	return sshd.Config{Main: "/c", Files: map[string]string{"/c": config}}.Settings(sshd.Login{Account: rootAccount})
}

func TestJudge(t *testing.T) {
	key, other, ca := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519)
	keys := []ssh.PublicKey{key.PublicKey(), &ssh.Certificate{Key: other.PublicKey(), SignatureKey: ca.PublicKey()}}
	for _, c := range []struct {
		config, trusted string
		byPassword      bool
		want            error
	}{
		{"", key.Authorized(), false, nil},
		{"", "cert-authority " + ca.Authorized(), false, nil},
		{"AuthorizedKeysCommand /bin/keys", "", false, nil},
		{"PermitRootLogin yes", "", true, nil},
		{"", "", true, sshure.KeyNotAuthorized},
		{"", other.Authorized(), false, sshure.KeyNotAuthorized},
		{"", "# " + key.Authorized(), false, sshure.KeyNotAuthorized},
		{"", `command="backup" ` + key.Authorized(), false, sshure.KeyNotAuthorized},
		{"Match User root\nPermitRootLogin no", key.Authorized(), false, sshure.RootLoginDisabled},
		{"AllowUsers deploy", key.Authorized(), false, sshure.UserNotAllowed},
		{"DenyUsers r*", key.Authorized(), false, sshure.UserNotAllowed},
		{"PubkeyAuthentication no", key.Authorized(), false, sshure.PublicKeyNotAllowed},
	} {
		err := judge(settingsOf(c.config), rootAccount, authkeys.File(c.trusted), keys, c.byPassword)
		if !errors.Is(err, c.want) || (err != nil) != errors.Is(err, ErrShutOut) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestListenPorts(t *testing.T) {
	for config, want := range map[string][]int{
		"":                                     {22},
		"Port 1\nPort 2":                       {1, 2},
		"Port 1\nListenAddress [::1]:2":        {2},
		"ListenAddress ::1\nListenAddress x:2": {2, 22},
	} {
		if got := listenPorts(settingsOf(config)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", config, got, want)
		}
	}
}

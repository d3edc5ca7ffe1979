package sshure_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestRefusedPasswordsCostOneConnection(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Daemon: sshuretest.OpenSSH87, Lines: []string{"MaxAuthTries 2"}, Accounts: []sshuretest.Account{{Name: "alice", Password: "right"}}})
	relay, home := sshuretest.NewRelay(t, host), sshuretest.NewHome(t)
	home.Add("h", relay)
	client := clientIn(t, home)
	client.Prompt = func(context.Context, sshure.Prompt) (string, error) { return "wrong", nil }
	_, err := client.LoginHost(t.Context(), sshure.Host{Name: "h", Signers: []ssh.Signer{newKeys(t, 1)[0]}})
	if !errors.Is(err, sshure.PasswordRefused) || relay.Connections() != 1 {
		t.Errorf("%d connections gave %v", relay.Connections(), err)
	}
}

func TestDiagnosisBlamesTheRightSide(t *testing.T) {
	t.Parallel()
	alice := []sshuretest.Account{{Name: "alice", Password: "right"}}
	hangs := func(ctx context.Context) (string, error) {
		ctx.Value(expireKey{}).(func())()
		<-ctx.Done()
		return "", errors.New("killed")
	}
	deny := `echo "-:alice:ALL" >/etc/security/access.conf
		printf 'auth required pam_permit.so\naccount optional pam_echo.so Access denied\naccount required pam_access.so\n' >/etc/pam.d/sshd`
	for name, c := range map[string]struct {
		server   sshuretest.Config
		line     string
		password sshure.Secret
		cause    sshure.Cause
		fix      string
	}{
		"a dead agent, where no key would do": {sshuretest.Config{Accounts: alice, Lines: []string{"PubkeyAuthentication no"}}, "IdentityAgent /nowhere", nil, sshure.NoCredentials, "give a password"},
		"a password that never comes":         {sshuretest.Config{Accounts: alice}, "", hangs, sshure.NoCredentials, "supply the host's password"},
		"a wrong password through ssh":        {sshuretest.Config{Accounts: alice, Lines: []string{sntrupOnly}}, "", sshure.Password("wrong"), sshure.PasswordRefused, "check the user"},
		"PAM's own rules":                     {sshuretest.Config{Setup: deny}, "", nil, sshure.UserNotAllowed, "on the host, look at the account lines"},
		"keyboard-interactive switched off": {sshuretest.Config{Accounts: alice, Lines: []string{"PasswordAuthentication no", "KbdInteractiveAuthentication yes"}},
			"KbdInteractiveAuthentication no", sshure.Password("right"), sshure.PasswordNotAllowed, "change KbdInteractiveAuthentication"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, _, _ := oneHost(t, c.server, c.line)
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			ctx = context.WithValue(ctx, expireKey{}, func() { cancel(context.DeadlineExceeded) })
			_, err := client.LoginHost(ctx, sshure.Host{Name: "h", Password: c.password})
			if failure, ok := errors.AsType[*sshure.LoginError](err); !ok || failure.Cause != c.cause || !strings.HasPrefix(failure.Fix, c.fix) {
				t.Errorf("got %v, want %s and %q", err, c.cause, c.fix)
			}
		})
	}
}

type expireKey struct{}

func TestCertificateWithNoStartWarnsOnlyInItsLastHour(t *testing.T) {
	t.Parallel()
	key, ca := newKeys(t, 1)[0], sshuretest.NewCA(t)
	client, _, _ := oneHost(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, UserCA: ca}, "IdentityFile "+key.Path)
	for left, want := range map[time.Duration]int{24 * time.Hour: 0, 30 * time.Minute: 1} {
		cert := ca.Issue(t, key, ssh.Certificate{ValidPrincipals: []string{"alice"}, ValidBefore: uint64(time.Now().Add(left).Unix())})
		if got := connected(t, client, sshure.Host{Name: "h", CertificateFiles: []string{cert.Path}}).Info().Warnings; len(got) != want {
			t.Errorf("with %v left: %q", left, got)
		}
	}
}

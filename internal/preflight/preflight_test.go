package preflight_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/preflight"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func TestResultsKeepTheirPlacesAndTheLoginsWarnings(t *testing.T) {
	home, ca := sshuretest.NewHome(t), sshuretest.NewCA(t)
	host := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca})
	expiring := ca.Issue(t, sshuretest.NewKey(t, sshuretest.Ed25519), ssh.Certificate{
		CertType: ssh.UserCert, ValidPrincipals: []string{"alice"}, ValidBefore: uint64(time.Now().Add(10 * time.Minute).Unix()),
	})
	home.Add("unready", host)
	home.Add("ready", host, "IdentityAgent "+agentWith(t, expiring), "IdentitiesOnly no", "IdentityFile none")
	ring, err := keyring.Open(home.State)
	if err != nil {
		t.Fatal(err)
	}
	client := &sshure.Client{ConfigFile: home.Config, Keyring: ring, CacheDir: home.Dir}
	defer client.Close()

	plan := preflight.Plan[string]{Partial: true, Check: func(_ context.Context, conn *sshure.Conn) (preflight.Change[string], error) {
		if conn.Host().Name == "unready" {
			return nil, errors.New("not ready")
		}
		return func(context.Context) (string, error) { return "changed", nil }, nil
	}}
	var results [2]sshure.Result[string]
	for r := range plan.Run(t.Context(), client, sshure.Hosts("unready", "ready")) {
		results[r.Index] = r
	}
	if r := results[0]; r.Err == nil || r.Value != "" {
		t.Errorf("unready: %+v", r)
	}
	if r := results[1]; r.Value != "changed" || !strings.Contains(strings.Join(r.Warnings, " "), "expires in") {
		t.Errorf("ready: %+v", r)
	}
}

func agentWith(t *testing.T, cert *sshuretest.Certificate) string {
	agent := sshuretest.NewAgent(t)
	agent.AddCertificate(cert)
	return agent.Socket
}

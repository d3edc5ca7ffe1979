package sshure_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestLimitOnAttemptsIsNamed(t *testing.T) {
	t.Parallel()
	host, home := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"MaxAuthTries 100"}}), sshuretest.NewHome(t)
	home.Add("h", host, "IdentityAgent "+sshuretest.NewAgent(t, newKeys(t, 70)...).Socket)
	_, err := clientIn(t, home).Login(t.Context(), "nobody@h")
	if !errors.Is(err, sshure.TooManyKeys) || !strings.Contains(err.Error(), "limit of 63") {
		t.Errorf("got %v", err)
	}
}

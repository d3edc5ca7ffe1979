package main

import (
	"context"

	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/keyring/vault"
)

// openKeyring opens the state that --state or SSHURE_STATE names.
func (a *app) openKeyring(context.Context) (*keyring.Keyring, error) {
	return vault.Open(a.state)
}

// Package sha1agent imitates the SSH agents that sign for an RSA certificate
// with SHA-1 whichever algorithm they are asked for.
package sha1agent

import (
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// New returns an empty agent with that fault. Plain keys are signed for properly.
func New() agent.ExtendedAgent { return faulty{agent.NewKeyring().(agent.ExtendedAgent)} }

type faulty struct{ agent.ExtendedAgent }

func (a faulty) SignWithFlags(key ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	if key.Type() == ssh.CertAlgoRSAv01 {
		flags = 0
	}
	return a.ExtendedAgent.SignWithFlags(key, data, flags)
}

package rke

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/server"
)

// A keyAgent offers the gateway's key on a private socket, and then the keys of
// the user's agent: RKE logs in by itself to a node that it is removing.
type keyAgent struct {
	socket string
	stop   context.CancelFunc
}

func serveKey(pem []byte, usersSocket string) (*keyAgent, error) {
	key, err := ssh.ParseRawPrivateKey(pem)
	if err != nil {
		return nil, err
	}
	ours := agent.NewKeyring().(agent.ExtendedAgent)
	if err := ours.Add(agent.AddedKey{PrivateKey: key}); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sshure-")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "agent")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	ctx, stop := context.WithCancel(context.Background())
	go server.Accept(ctx, listener, func(conn net.Conn) {
		keys := ours
		if users, err := net.Dial("unix", usersSocket); err == nil {
			defer users.Close()
			keys = twoAgents{ours, agent.NewClient(users)}
		}
		_ = agent.ServeAgent(keys, conn) // It ends with rke, and always with an error.
	})
	return &keyAgent{socket, stop}, nil
}

func (a *keyAgent) close() error {
	a.stop()
	return os.RemoveAll(filepath.Dir(a.socket))
}

// twoAgents signs with the keys of both.
type twoAgents struct {
	agent.ExtendedAgent
	second agent.ExtendedAgent
}

func (t twoAgents) List() ([]*agent.Key, error) {
	first, err := t.ExtendedAgent.List()
	second, _ := t.second.List() // The gateway needs only the first.
	return append(first, second...), err
}

func (t twoAgents) SignWithFlags(key ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	if signature, err := t.ExtendedAgent.SignWithFlags(key, data, flags); err == nil {
		return signature, nil
	}
	return t.second.SignWithFlags(key, data, flags)
}

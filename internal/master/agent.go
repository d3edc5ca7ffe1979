package master

import (
	"context"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
)

// A frontAgent lists our keys before those of the user's agent.
type frontAgent struct {
	agent.ExtendedAgent
	ctx  context.Context
	keys []*identity.Identity
}

func serveAgent(ctx context.Context, path string, config Config) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			front := frontAgent{agent.NewKeyring().(agent.ExtendedAgent), ctx, config.Keys}
			if theirs, err := identity.DialAgent(ctx, config.Agent, nil); err == nil {
				context.AfterFunc(ctx, func() { _ = theirs.Close() })
				front.ExtendedAgent = agent.NewClient(theirs)
			}
			go func() { _ = agent.ServeAgent(front, conn) }()
		}
	}()
	return nil
}

func (a frontAgent) List() ([]*agent.Key, error) {
	var keys []*agent.Key
	for _, id := range a.keys {
		// x/crypto would log each request that it cannot serve to our standard error.
		if id.Held() {
			keys = append(keys, &agent.Key{Format: id.Key.Type(), Blob: id.Key.Marshal(), Comment: id.Name})
		}
	}
	theirs, _ := a.ExtendedAgent.List()
	return append(keys, theirs...), nil
}

func (a frontAgent) SignWithFlags(key ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	for _, id := range a.keys {
		if !pubkey.Same(id.Key, key) {
			continue
		}
		algorithm := pubkey.Plain(id.Key).Type()
		for _, name := range []string{ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSASHA512} {
			if flags == identity.SignatureFlags(name) {
				algorithm = name
			}
		}
		return id.Sign(a.ctx, data, algorithm)
	}
	return a.ExtendedAgent.SignWithFlags(key, data, flags)
}

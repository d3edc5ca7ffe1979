package demo

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/server"
	"github.com/sshure/sshure/internal/sha1agent"
	"github.com/sshure/sshure/sshconfig"
)

type rkeStory struct {
	nodes  [3]*host
	socket string // stands for Docker's
}

func (d *Demo) setUpRKE(ctx context.Context) error {
	s := &d.rke
	ca, err := newKey("")
	if err != nil {
		return err
	}
	keys, err := certifiedAgent(ca)
	if err != nil {
		return err
	}
	if err := d.serveSocket(ctx, d.path("agent"), func(conn net.Conn) { _ = agent.ServeAgent(keys, conn) }); err != nil {
		return err
	}
	s.socket = d.path("docker.sock")
	if err := d.serveSocket(ctx, s.socket, func(net.Conn) {}); err != nil {
		return err
	}
	for i, name := range []string{"node1", "node2", "node3"} {
		s.nodes[i], err = d.startHost(ctx, name, hostSpec{
			Practice: server.Practice{UserCA: ca.PublicKey()},
			config:   []string{sshconfig.Option(sshconfig.IdentityAgent, d.path("agent"))},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// certifiedAgent returns a faulty agent that holds an RSA key and its certificate, as after ssh-add.
func certifiedAgent(ca ssh.Signer) (agent.Agent, error) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	cert := &ssh.Certificate{
		CertType: ssh.UserCert, KeyId: "ops", ValidPrincipals: []string{account},
		ValidBefore: uint64(time.Now().Add(30 * 24 * time.Hour).Unix()),
		Permissions: ssh.Permissions{Extensions: map[string]string{"permit-port-forwarding": ""}},
	}
	if cert.Key, err = ssh.NewPublicKey(&private.PublicKey); err != nil {
		return nil, err
	}
	if err := cert.SignCert(rand.Reader, ca); err != nil {
		return nil, err
	}
	keys := sha1agent.New()
	if err := keys.Add(agent.AddedKey{PrivateKey: private}); err != nil {
		return nil, err
	}
	return keys, keys.Add(agent.AddedKey{PrivateKey: private, Certificate: cert})
}

func (d *Demo) serveSocket(ctx context.Context, path string, handle func(net.Conn)) error {
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	d.serving.Go(func() { server.Accept(ctx, listener, handle) })
	return nil
}

func (d *Demo) tellRKE(ctx context.Context) error {
	s := &d.rke
	d.heading("3. RKE: the agent signs for a certificate with SHA-1, whatever it is asked")
	d.say("An ordinary client sends that signature under another name:")
	keys, err := net.Dial("unix", d.path("agent"))
	if err != nil {
		return err
	}
	defer keys.Close()
	if err := d.ordinary(s.nodes[0], ssh.PublicKeysCallback(agent.NewClient(keys).Signers), false); err != nil {
		return err
	}
	d.say("\nsshure signs with the certificate's plain key, as ssh does, and reaches a socket on each node:")
	doctor := []string{"doctor", "node[1-3]", "--need", "socket:" + s.socket}
	if err := d.sshure(ctx, doctor, 0, "node1", "node2", "node3"); err != nil {
		return err
	}
	d.say("\nNow node3 dies. That is a failure, not a warning:")
	s.nodes[2].listener.Close()
	return d.sshure(ctx, doctor, 1, "✗ node3")
}

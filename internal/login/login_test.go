package login

import (
	"net"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

func TestDisconnectReason(t *testing.T) {
	host := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"MaxAuthTries 1"}})
	_, err := ssh.Dial("tcp", host.Addr(), host.ClientConfig(ssh.PublicKeys(sshuretest.NewKey(t, sshuretest.Ed25519))))
	if err == nil {
		t.Fatal("a stranger's key got in")
	}
	h := &handshake{wire: Watch(new(net.TCPConn)), Config: Config{Foreign: func([]string) string { return "" }}}
	if h.explain(err); !h.TooMany() {
		t.Errorf("the reason in %q was read as %q", err, h.Disconnect)
	}
}

package sshure

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/escape"
)

//go:embed diagnose_socket.sh
var socketScript string

const explainPatience = 10 * time.Second

// diagnoseSocket asks the host, since sshd gives one answer for a missing socket,
// a denied one and prohibited forwarding.
func (c *Conn) diagnoseSocket(ctx context.Context, path string, refused *ssh.OpenChannelError) Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, explainPatience)
	defer cancel()
	out := &capped.Buffer{Limit: 64 << 10}
	cmd := c.Shell(ctx, socketScript, path)
	cmd.Stdout = out
	_ = cmd.Run()
	user := c.reached.Settings.User
	// After the state comes ls's line: mode, links, owner, group.
	fields := append(strings.Fields(string(out.Data)), "")
	switch state := fields[0]; {
	case state == "missing":
		return Diagnosis{Cause: SocketMissing, Certain: true, Message: "there is no socket at " + path,
			Fix: "start the service that listens on " + path + ", or correct the path"}
	case state == "denied":
		fix := fmt.Sprintf("log in as a user who may, or give %s access to it and to the folders above it", user)
		if len(fields) > 5 && len(fields[1]) > 5 && fields[1][5] == 'w' && fields[4] != "root" {
			fix = fmt.Sprintf("on the host, as root: usermod -aG %s %s", escape.Word(escape.Line(fields[4])), escape.Word(user))
		}
		return Diagnosis{Cause: SocketDenied, Certain: true, Message: fmt.Sprintf("%s may not use the socket %s", user, path), Fix: fix}
	case strings.Contains(refused.Message, "refused"):
		return Diagnosis{Cause: SocketMissing, Certain: true, Message: "nothing listens on the socket " + path,
			Fix: "start the service that listens on " + path}
	}
	d := forwardingProhibited(c.target.host.Name, path)
	d.Certain = refused.Reason == ssh.Prohibited
	if !d.Certain {
		d.Possible = []Cause{SocketMissing}
		d.Message = fmt.Sprintf("sshd will not connect to %s: forwarding is prohibited, or nothing listens there", path)
	}
	return d
}

func forwardingProhibited(host, address string) Diagnosis {
	allow := "AllowTcpForwarding, PermitOpen"
	if strings.HasPrefix(address, "/") {
		allow = "AllowStreamLocalForwarding, AllowTcpForwarding"
	}
	return Diagnosis{
		Cause: ForwardingProhibited, Certain: true, Message: "sshd does not forward to " + address,
		Fix: fmt.Sprintf("on %s, look at %s and DisableForwarding in sshd_config, and at restrict or no-port-forwarding on the key's line", host, allow),
	}
}

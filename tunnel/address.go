package tunnel

import (
	"net"
	"strconv"

	"github.com/sshure/sshure/sshconfig"
)

// Address returns e as [net.Dial] and [net.Listen] take it.
func Address(e sshconfig.Endpoint) string {
	switch {
	case e.Path != "":
		return e.Path
	case everywhere(e):
		e.Host = ""
	case e.Host == "":
		e.Host = "localhost"
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

func network(e sshconfig.Endpoint) string {
	if e.Path != "" {
		return "unix"
	}
	return "tcp"
}

// everywhere reports whether e asks for every interface, as "*:80" and ":80" do.
func everywhere(e sshconfig.Endpoint) bool { return e.Host == "*" || e.HasHost && e.Host == "" }

func isRemote(f sshconfig.Forward) bool { return f.Kind == sshconfig.RemoteForward }

func isSOCKS(f sshconfig.Forward) bool { return f.Target == sshconfig.Endpoint{} }

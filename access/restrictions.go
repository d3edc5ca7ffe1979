package access

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/pubkey"
)

// chooseOptions carries over the restrictions of the way in that is replaced.
func (p *plan) chooseOptions() error {
	lines := p.files.lines(p.key.Public.SSH())
	if p.present = len(lines) > 0; !p.present {
		lines = p.files.lines(p.login.Key)
	}
	if cert := pubkey.Certificate(p.login.Key); cert != nil && !p.present {
		lines = []authkeys.Entry{{Options: certificateOptions(cert, p.files.of(p.files.self))}}
	}
	if len(lines) == 0 {
		lines = []authkeys.Entry{{}}
	}
	for _, line := range lines {
		options := line.Options.Without("no-touch-required", "verify-required")
		if expiry, ok := options.Expiry(); ok {
			switch date := expiry.Format(time.DateOnly); {
			case p.Expiry == DropExpiry:
				options, p.present = options.Without("expiry-time"), false
			case p.Expiry != KeepExpiry && len(p.old) > 0:
				return fmt.Errorf("our key's line has an expiry-time, which would lock us out on %s; pass --expiry keep or --expiry drop", date)
			default:
				p.warn("the managed key's line expires on %s; --expiry drop lifts that", date)
			}
		}
		p.options = append(p.options, options)
	}
	return nil
}

// certificateOptions returns the options that bind a plain key as cert is bound.
func certificateOptions(cert *ssh.Certificate, files []*keyFile) authkeys.Options {
	var options authkeys.Options
	for _, f := range files {
		for _, line := range f.content.Find(cert.SignatureKey) {
			if line.Options.Has("cert-authority") && options == nil {
				options = line.Options.Without("cert-authority", "principals")
			}
		}
	}
	if from, ok := cert.CriticalOptions["source-address"]; ok && !options.Has("from") {
		options = append(options, fmt.Sprintf("from=%q", from))
	}
	for _, right := range []string{"agent-forwarding", "port-forwarding", "pty", "user-rc", "X11-forwarding"} {
		if _, ok := cert.Extensions["permit-"+right]; !ok {
			options = append(options, "no-"+right)
		}
	}
	return options
}

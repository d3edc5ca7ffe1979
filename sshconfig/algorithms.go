package sshconfig

import (
	"fmt"
	"slices"
	"strings"
)

// A family is a set of algorithms from which a keyword picks an ordered list.
// All its lists are separated by commas.
type family struct {
	defaults string
	all      string // in the order in which a pattern picks them
	foreign  string // known to older or vendors' builds: taken only when nothing else fits
	patterns bool
}

var ciphers = family{
	defaults: "chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr",
	all: "3des-cbc,aes128-cbc,aes192-cbc,aes256-cbc,aes128-ctr,aes192-ctr,aes256-ctr," +
		"aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com",
	foreign: "rijndael-cbc@lysator.liu.se",
}

const defaultMACs = "umac-64-etm@openssh.com,umac-128-etm@openssh.com,hmac-sha2-256-etm@openssh.com," +
	"hmac-sha2-512-etm@openssh.com,hmac-sha1-etm@openssh.com,umac-64@openssh.com,umac-128@openssh.com," +
	"hmac-sha2-256,hmac-sha2-512,hmac-sha1"

var macs = family{
	defaults: defaultMACs,
	all: defaultMACs + ",hmac-sha1-96,hmac-md5,hmac-md5-96,hmac-sha1-96-etm@openssh.com," +
		"hmac-md5-etm@openssh.com,hmac-md5-96-etm@openssh.com",
}

const defaultExchanges = "mlkem768x25519-sha256,sntrup761x25519-sha512,sntrup761x25519-sha512@openssh.com," +
	"curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521," +
	"diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512," +
	"diffie-hellman-group14-sha256"

var exchanges = family{
	defaults: defaultExchanges,
	all: defaultExchanges + ",diffie-hellman-group1-sha1,diffie-hellman-group14-sha1," +
		"diffie-hellman-group-exchange-sha1,mlkem768nistp256-sha256",
	foreign: "mlkem1024nistp384-sha384,sntrup4591761x25519-sha512@tinyssh.org,gss-gex-sha1-,gss-group1-sha1-," +
		"gss-group14-sha1-,gss-group14-sha256-,gss-group16-sha512-,gss-nistp256-sha256-,gss-curve25519-sha256-",
}

const defaultSignatures = "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521," +
	"sk-ssh-ed25519@openssh.com,sk-ecdsa-sha2-nistp256@openssh.com,webauthn-sk-ecdsa-sha2-nistp256@openssh.com," +
	"rsa-sha2-512,rsa-sha2-256"

const signatures = "ssh-ed25519,sk-ssh-ed25519@openssh.com,ssh-mldsa44-ed25519@openssh.com," +
	"ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,sk-ecdsa-sha2-nistp256@openssh.com," +
	"webauthn-sk-ecdsa-sha2-nistp256@openssh.com,ssh-rsa,rsa-sha2-256,rsa-sha2-512"

var keyTypes = family{
	defaults: "ssh-ed25519-cert-v01@openssh.com,ecdsa-sha2-nistp256-cert-v01@openssh.com," +
		"ecdsa-sha2-nistp384-cert-v01@openssh.com,ecdsa-sha2-nistp521-cert-v01@openssh.com," +
		"sk-ssh-ed25519-cert-v01@openssh.com,sk-ecdsa-sha2-nistp256-cert-v01@openssh.com," +
		"webauthn-sk-ecdsa-sha2-nistp256-cert-v01@openssh.com,rsa-sha2-512-cert-v01@openssh.com," +
		"rsa-sha2-256-cert-v01@openssh.com," + defaultSignatures,
	all:      withCertificates(signatures),
	foreign:  withCertificates("ssh-dss"),
	patterns: true,
}

var caSignatures = family{defaults: defaultSignatures, all: signatures, foreign: "ssh-dss", patterns: true}

func withCertificates(plain string) string {
	var names []string
	for name := range strings.SplitSeq(plain, ",") {
		names = append(names, name, strings.TrimSuffix(name, "@openssh.com")+"-cert-v01@openssh.com")
	}
	return strings.Join(names, ",")
}

// assemble turns a list, which may start with +, - or ^, into the names it means.
func (f family) assemble(list string) (string, error) {
	if unwanted, ok := strings.CutPrefix(list, "-"); ok {
		kept := slices.DeleteFunc(strings.Split(f.defaults, ","), func(name string) bool { return matchList(name, unwanted) })
		return strings.Join(kept, ","), nil
	}
	asked := list
	switch list[0] {
	case '+':
		asked, list = list[1:], f.defaults+","+list[1:]
	case '^':
		asked, list = list[1:], list[1:]+","+f.defaults
	}
	if asked == "" {
		return "", errMissing
	}
	var names []string
	for pattern := range strings.SplitSeq(list, ",") {
		found := f.find(strings.TrimPrefix(pattern, "!"))
		switch {
		case len(found) == 0 && pattern != "":
			return "", fmt.Errorf("unknown algorithm %q", pattern)
		case strings.HasPrefix(pattern, "!"):
			return "", whenApplied(fmt.Sprintf("%q: start the list with - to remove algorithms", pattern))
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return "", whenApplied("the list is empty")
	}
	return strings.Join(names, ","), nil
}

func (f family) find(pattern string) (found []string) {
	for _, list := range []string{f.all, f.foreign} {
		for name := range strings.SplitSeq(list, ",") {
			if name != "" && (name == pattern || f.patterns && matchPattern(name, pattern)) {
				found = append(found, name)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

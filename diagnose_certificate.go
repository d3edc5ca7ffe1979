package sshure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
)

// certificates judges the most promising of the refused certificates.
func (r refusal) certificates() Diagnosis {
	var best Diagnosis
	for _, o := range r.offers {
		if !refusedKey(o) {
			continue
		}
		if cert := pubkey.Certificate(o.Identity.Key); cert != nil {
			if d := r.certificate(o, cert); d.Cause.stage() > best.Cause.stage() {
				best = d
			}
		}
	}
	if !best.Certain && r.find(refusedPassword) != nil {
		return Diagnosis{}
	}
	return best
}

func (r refusal) certificate(o *login.Offer, cert *ssh.Certificate) Diagnosis {
	renew := "get a new certificate and ssh-add it"
	if o.Identity.Kind != identity.Agent {
		renew = "get a new certificate in place of " + o.Identity.Name
	}
	unsure := []Cause{CANotTrusted, UserNotAllowed, NoSuchUser}
	switch from, until := lifetime(cert); {
	case expired(cert):
		return Diagnosis{Cause: CertificateExpired, Certain: true, Message: "certificate expired " + span(time.Since(until)) + " ago", Fix: renew}
	case early(cert):
		return Diagnosis{Cause: CertificateNotYetValid, Certain: true, Message: "certificate is not valid for another " + span(time.Until(from)),
			Fix: "wait until " + moment(from) + ", or set the CA's clock right and " + renew}
	case cert.CertType != ssh.UserCert:
		return Diagnosis{Cause: CertificateRefused, Certain: true, Message: "the certificate is a host's, not a user's", Fix: renew + ", signed without -h"}
	case len(cert.ValidPrincipals) == 0:
		return Diagnosis{Cause: CertificatePrincipal, Possible: unsure, Fix: renew + ", with the principal " + r.user,
			Message: "the certificate names no principal, which TrustedUserCAKeys never allows, and OpenSSH 10.3 and later refuse everywhere"}
	case !slices.Contains(cert.ValidPrincipals, r.user):
		return Diagnosis{Cause: CertificatePrincipal, Possible: unsure, Fix: "log in as one of those with -l, or " + renew + ", with the principal " + r.user,
			Message: fmt.Sprintf("the certificate is for %s, not for %s", strings.Join(cert.ValidPrincipals, ", "), r.user)}
	}
	d := Diagnosis{Cause: CertificateRefused, Possible: unsure, Message: "the server refuses a certificate that is in date and names " + r.user, Fix: r.lookInside()}
	if source := cert.CriticalOptions["source-address"]; source != "" {
		d.Message += "; it is valid only from " + source
	}
	return d
}

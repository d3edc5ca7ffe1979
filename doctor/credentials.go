package doctor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/sshd"
)

// credentialProblem says why the server takes none of the keys. A reason that
// concerns a key it knows is worth more than the absence of the others.
func (v *view) credentialProblem(attempts []sshure.Attempt, revoked []revocations) *sshure.Diagnosis {
	var absent *sshure.Diagnosis
	unexplained := false
	for _, a := range attempts {
		if a.Key == nil {
			// A refused password is explained by no key file.
			unexplained = unexplained || a.Outcome == sshure.Refused
			continue
		}
		d, known := v.keyProblem(a.Key, revoked)
		switch {
		case d == nil:
			unexplained = true
		case known:
			return d
		case absent == nil || absent.Cause == sshure.KeyNotAuthorized && d.Cause == sshure.CANotTrusted:
			absent = d
		}
	}
	if unexplained {
		return nil
	}
	return absent
}

// keyProblem returns nil if it sees no reason to refuse key. known reports
// that the reason is not just that the host has never heard of it.
func (v *view) keyProblem(key ssh.PublicKey, revoked []revocations) (d *sshure.Diagnosis, known bool) {
	cert := pubkey.Certificate(key)
	refused := sshure.KeyRestricted
	if cert != nil {
		refused = sshure.CertificateRefused
	}
	for _, f := range revoked {
		if f.list == nil {
			return found(refused, "on the host, restore "+f.path, "sshd refuses all keys because it cannot read %s, its RevokedKeys (%s)", f.path, v.origin("RevokedKeys")), true
		}
		if f.list.Contains(key) {
			return found(refused, "use another key", "%s is revoked by %s, sshd's RevokedKeys (%s)", describe(key), f.path, v.origin("RevokedKeys")), true
		}
	}
	lines := v.lines(key)
	authorities := v.files[v.path("TrustedUserCAKeys")]
	trusted := cert != nil && authorities != nil && len(authorities.text.Find(cert.SignatureKey)) > 0
	if len(lines) == 0 && !trusted {
		return v.absence(key, authorities)
	}
	if !slices.ContainsFunc(algorithms(key), v.settings.Accepts) {
		return found(refused, "use a key of a type that it lists", "%s does not admit %s", v.setting("PubkeyAcceptedAlgorithms"), key.Type()), true
	}
	var problems []*sshure.Diagnosis
	if trusted {
		problems = append(problems, v.principalsProblem(cert))
	}
	for _, line := range lines {
		problem := v.permissions(line.file)
		if problem == nil || !problem.Certain {
			problem = cmp.Or(v.lineProblem(line, cert), problem)
		}
		problems = append(problems, problem)
	}
	if !slices.Contains(problems, nil) {
		return problems[0], true
	}
	if cert != nil {
		if sources := cert.CriticalOptions["source-address"]; sources != "" && !sshd.MatchAddress(v.address(), strings.Split(sources, ",")) {
			return found(refused, "get a certificate whose source-address covers "+v.address(), "the certificate is for logins from %s, and the host sees %s", sources, v.address()), true
		}
	}
	return nil, false
}

// absence judges a key that is in none of the files that could be read.
func (v *view) absence(key ssh.PublicKey, authorities *file) (d *sshure.Diagnosis, known bool) {
	paths := v.keyFiles
	for _, path := range paths {
		if f := v.files[path]; f.hidden {
			return v.permissions(f), true
		}
	}
	files := cmp.Or(strings.Join(paths, " or "), "any file, since AuthorizedKeysFile is none")
	first := cmp.Or(append(paths, "the account's keys")...)
	if cert := pubkey.Certificate(key); cert != nil {
		if authorities != nil && authorities.hidden {
			return nil, false
		}
		place := "no TrustedUserCAKeys is set"
		if authorities != nil {
			place = "it is not in " + v.setting("TrustedUserCAKeys")
		}
		d = found(sshure.CANotTrusted, "on the host, add the authority's public key to "+cmp.Or(v.path("TrustedUserCAKeys"), "a file named by TrustedUserCAKeys in sshd_config"),
			"the host does not trust the certificate's authority %s: %s, and no cert-authority line has it", ssh.FingerprintSHA256(cert.SignatureKey), place)
	} else {
		text := pubkey.Text(key)
		d = found(sshure.KeyNotAuthorized, "on the host, add this line to "+first+": "+text, "%s is not in %s", describe(key), files)
		for _, path := range paths {
			// The start of the text is enough to find a key that was wrapped or mangled.
			if _, blob, _ := strings.Cut(text, " "); strings.Contains(string(v.files[path].text), blob[:min(len(blob), 60)]) {
				d.Message += escape.Line("; " + path + " has it on a line that sshd cannot use")
				known = true
			}
		}
	}
	if command := v.settings.Get("AuthorizedKeysCommand"); command != "" {
		d.Certain = false
		d.Message += escape.Line("; " + v.setting("AuthorizedKeysCommand") + " may supply more keys")
	}
	return d, known
}

func (v *view) address() string { return v.server.Login(v.account).Address }

// knownOption matches the options of authorized_keys in OpenSSH 10.5.
var knownOption = regexp.MustCompile(`(?i)^(restrict|cert-authority|command|principals|from|expiry-time|environment|permitopen|permitlisten|tunnel|` +
	`(no-)?((port|agent|x11)-forwarding|(touch|verify)-required|pty|user-rc))$`)

// lineProblem judges the options of a line that admits the key, or cert if that is set.
func (v *view) lineProblem(line keyLine, cert *ssh.Certificate) *sshure.Diagnosis {
	for _, option := range line.Options {
		if name, _, _ := strings.Cut(option, "="); !knownOption.MatchString(name) {
			return found(sshure.KeyRestricted, "on the host, correct "+line.where(), "sshd skips the key's line (%s), since it has no option %s", line.where(), name)
		}
	}
	if end, ok := v.expiry(line); ok && time.Now().After(end) {
		return found(sshure.KeyRestricted, "on the host, extend expiry-time at "+line.where()+", or install a new key", "the key's line expired on %s (%s)", date(end), line.where())
	}
	if from, ok := line.Options.Get("from"); ok && !sshd.MatchAddress(v.address(), strings.Split(from, ",")) {
		d := found(sshure.KeyRestricted, "connect from an address that it lists, or add "+v.address()+" to from= at "+line.where(),
			"the key is only for logins from %s (%s), and the host sees %s", from, line.where(), v.address())
		d.Certain = v.settings.Get("UseDNS") != "yes" && v.address() != ""
		return d
	}
	if len(line.Options) > 0 && v.dropbear {
		d := found(sshure.KeyRestricted, "on the host, check the options at "+line.where(), "Dropbear skips a line with an option that it lacks, and the key has %s", line.Options.String())
		d.Certain = false
		return d
	}
	if cert == nil {
		return nil
	}
	if names, ok := line.Options.Get("principals"); ok {
		return principalProblem(cert, strings.Split(names, ","), "principals= at "+line.where())
	}
	return principalProblem(cert, []string{v.account.Name}, "the account's name")
}

// principalsProblem judges a certificate whose authority is in TrustedUserCAKeys.
func (v *view) principalsProblem(cert *ssh.Certificate) *sshure.Diagnosis {
	f := v.files[v.path("AuthorizedPrincipalsFile")]
	switch {
	case v.settings.Get("AuthorizedPrincipalsCommand") != "":
		return nil
	case f == nil:
		return principalProblem(cert, []string{v.account.Name}, "the account's name")
	case f.hidden:
		return v.permissions(f)
	}
	var names []string
	for line := range strings.Lines(string(f.text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			names = append(names, words[len(words)-1]) // options may come first
		}
	}
	return cmp.Or(principalProblem(cert, names, f.path), v.permissions(f))
}

func principalProblem(cert *ssh.Certificate, wanted []string, source string) *sshure.Diagnosis {
	if slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(cert.ValidPrincipals, name) }) {
		return nil
	}
	fix := "on the host, list a principal in " + source
	if len(wanted) > 0 {
		fix = "get a certificate for that principal: ssh-keygen -s CA -I ID -n " + escape.Word(wanted[0]) + " KEY.pub"
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "no principal") }
	return found(sshure.CertificatePrincipal, fix, "the certificate is for %s, and the host takes %s (%s)", list(cert.ValidPrincipals), list(wanted), source)
}

// algorithms returns those that key signs with.
func algorithms(key ssh.PublicKey) []string {
	switch key.Type() {
	case ssh.KeyAlgoRSA:
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	case ssh.CertAlgoRSAv01:
		return []string{ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	return []string{key.Type()}
}

func describe(key ssh.PublicKey) string {
	return "the key " + pubkey.Fingerprint(key)
}

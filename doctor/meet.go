package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
)

//go:embed need.sh
var needScript string

func unmet(d *sshure.Diagnosis, err error) error { return &sshure.NeedError{Diagnosis: *d, Err: err} }

// meet checks one need, and says what it found.
func (e *exam) meet(ctx context.Context, n Need) (string, error) {
	// A person may take their time over sudo's password.
	if n.kind != needSudo || e.conn.Client().Prompt == nil {
		var cancel context.CancelFunc
		ctx, cancel = limit(ctx, e.conn.Client())
		defer cancel()
	}
	switch n.kind {
	case needSudo:
		_, err := e.ask(ctx, true, n)
		return "", err
	case needSFTP:
		return "", e.sftp(ctx)
	case needDocker:
		return e.docker(ctx, cmp.Or(n.arg, dockerSocket))
	case needSocket:
		return "", hangUp(e.dial(ctx, "unix", n.arg))
	case needTCP:
		return "", hangUp(e.dial(ctx, "tcp", n.arg))
	case needCommand:
		return e.command(ctx, n)
	case needWrite:
		return e.write(ctx, n)
	case needValid:
		return e.valid(n)
	}
	return "", errors.New("the zero Need cannot be checked")
}

// An answer is what need.sh prints: a word, and what it is about.
type answer struct{ word, about string }

func (e *exam) ask(ctx context.Context, sudo bool, n Need) (answer, error) {
	cmd := e.conn.Shell(ctx, needScript, n.kind, n.arg)
	cmd.Sudo = sudo
	out, err := output(cmd)
	word, about, _ := strings.Cut(strings.TrimSuffix(out, "\n"), " ")
	return answer{word, about}, err
}

func (e *exam) user() string {
	if e.sudo {
		return "root"
	}
	return e.conn.Target().Settings.User
}

func (e *exam) command(ctx context.Context, n Need) (string, error) {
	a, err := e.ask(ctx, e.sudo, n)
	switch {
	case err != nil || a.word == "ok":
		return a.about, err
	case a.word == "elsewhere":
		return "", unmet(found(sshure.CommandMissing, "call it as "+escape.Word(a.about)+", or use --sudo", "%s is not in the PATH of %s, but %s exists", n.arg, e.user(), a.about), nil)
	}
	return "", unmet(found(sshure.CommandMissing, "install "+n.arg+" on the host", "%s is not a program in the PATH of %s (%s)", n.arg, e.user(), a.about), nil)
}

func (e *exam) write(ctx context.Context, n Need) (string, error) {
	a, err := e.ask(ctx, e.sudo, n)
	dir := escape.Word(a.about)
	var d *sshure.Diagnosis
	switch {
	case err != nil || a.word == "ok":
		return "", err
	case a.word == "missing":
		d = found(sshure.PathNotWritable, "on the host: install -d -o "+escape.Word(e.user())+" "+dir, "%s does not exist", a.about)
	case a.word == "other":
		d = found(sshure.PathNotWritable, "name a folder", "%s is not a folder", a.about)
	case a.word == "full":
		d = found(sshure.PathNotWritable, "free some space; on the host, see df "+dir+" and df -i "+dir, "the file system of %s is full", a.about)
	case e.user() == "root":
		d = found(sshure.PathNotWritable, "on the host, see whether it is read-only: findmnt -T "+dir, "root cannot write to %s", a.about)
	default:
		d = found(sshure.PathNotWritable, "use --sudo, or on the host see its owner and mode: ls -ld "+dir, "%s cannot write to %s", e.user(), a.about)
	}
	return "", unmet(d, nil)
}

func (e *exam) valid(n Need) (string, error) {
	var end time.Time
	var d *sshure.Diagnosis
	for hop, which := new(e.conn.Info()), "the certificate"; hop != nil; hop, which = hop.Jump, "a jump host's certificate" {
		for _, a := range hop.Attempts { // A server may want several keys.
			cert := pubkey.Certificate(a.Key)
			if a.Outcome == sshure.Accepted && cert != nil && cert.ValidBefore < 1<<62 && (d == nil || int64(cert.ValidBefore) < end.Unix()) {
				end = time.Unix(int64(cert.ValidBefore), 0)
				d = found(sshure.CertificateExpired, "get a new certificate before the work starts", "%s expires on %s, in less than %s", which, date(end), n.arg)
			}
		}
	}
	if line, ok := e.line(); ok {
		if t, ok := e.self.expiry(line); ok && (d == nil || t.Before(end)) {
			end = t
			d = found(sshure.KeyRestricted, "on the host, extend expiry-time at "+line.where(), "the key stops working on %s, in less than %s", date(end), n.arg)
		}
	}
	switch {
	case d == nil:
		return "no expiry found", nil
	case time.Until(end) < n.lasts:
		return "", unmet(d, nil)
	}
	return "until " + date(end), nil
}

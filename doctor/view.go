package doctor

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/sshd"
)

//go:embed view.sh
var viewScript string

// A view is an account as sshd sees it.
type view struct {
	server   *sshd.Server
	account  sshd.Account
	settings *sshd.Settings
	debian   bool // the server is Debian's or Ubuntu's build
	dropbear bool

	zone     *time.Location
	groups   []string // numeric, the primary one first
	ownGroup bool     // the primary group is named after the account
	home     string   // with links resolved
	shell    string   // "missing", "unlisted" in /etc/shells, or "" if it is fine
	password string   // "locked", "none", "set", or "" if /etc/shadow is out of sight
	expires  time.Time
	files    map[string]*file
	keyFiles []string // AuthorizedKeysFile, as keys of files
}

// A file is one that sshd reads. It is missing unless it is hidden or read.
type file struct {
	path         string
	read, hidden bool
	text         authkeys.File
	chain        []mode // the file, or what exists of its path, and the folders above
}

// A mode is a line of ls -ldn.
type mode struct {
	path, bits string
	uid        int
	gid        string
}

// look reads, over conn, what decides whether user can log in. The view's
// account is zero if there is no such user. For "", which is conn's own user and
// so needs no explaining, it reads just the settings and the files' text.
func look(ctx context.Context, conn *sshure.Conn, user string, sudo bool) (*view, error) {
	server, err := sshd.Inspect(ctx, conn, sshd.Query{User: user, Sudo: sudo})
	if err != nil {
		return nil, err
	}
	v := &view{server: server, zone: time.UTC, files: map[string]*file{}}
	version := conn.Info().ServerVersion
	v.debian = strings.Contains(version, "Debian") || strings.Contains(version, "Ubuntu") || strings.Contains(version, "Raspbian")
	v.dropbear = strings.Contains(version, "dropbear")
	if len(server.Accounts) == 0 {
		return v, nil
	}
	v.account = server.Accounts[0]
	v.settings = server.Settings(v.account)
	v.keyFiles = server.KeyFiles(v.account)
	paths := append(slices.Clone(v.keyFiles), v.path("TrustedUserCAKeys"), v.path("AuthorizedPrincipalsFile"))
	paths = slices.DeleteFunc(paths, func(name string) bool { return name == "" })
	cmd := conn.Shell(ctx, viewScript, append([]string{user, v.account.Home, v.account.Shell}, paths...)...)
	cmd.Sudo = sudo
	out, err := output(cmd)
	if err != nil {
		return nil, err
	}
	if err := v.parse(out); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(paths, func(name string) bool { return v.files[name] == nil }) {
		return nil, errGarbled
	}
	return v, nil
}

var errGarbled = errors.New("the host's answer is garbled")

func (v *view) parse(out string) error {
	fields := strings.Split(out, "\x00")
	if len(fields)%3 != 1 {
		return errGarbled
	}
	last := new(file)
	for triple := range slices.Chunk(fields[:len(fields)-1], 3) {
		switch tag, name, text := triple[0], triple[1], triple[2]; tag {
		case "zone":
			if t, err := time.Parse("-0700", text); err == nil {
				_, offset := t.Zone()
				v.zone = time.FixedZone("", offset)
			}
		case "groups":
			v.groups = strings.Fields(text)
		case "group":
			v.ownGroup = text == v.account.Name
		case "home":
			v.home = name
		case "shell":
			v.shell = name
		case "shadow":
			v.password = name
			if days, err := strconv.Atoi(text); err == nil && days >= 0 {
				v.expires = time.Unix(0, 0).UTC().AddDate(0, 0, days)
			}
		case "file", "hidden", "missing":
			last = &file{path: name, read: tag == "file", hidden: tag == "hidden", text: authkeys.File(text)}
			v.files[name] = last
		case "mode":
			if f := strings.Fields(text); len(f) > 3 && len(f[0]) >= len("drwxrwxrwx") {
				uid, _ := strconv.Atoi(f[2])
				last.chain = append(last.chain, mode{name, f[0], uid, f[3]})
			}
		}
	}
	return nil
}

// path returns the file that keyword names for the account, or "".
func (v *view) path(keyword string) string {
	if name := v.settings.Get(keyword); name != "" {
		return v.settings.Path(name)
	}
	return ""
}

// setting quotes a setting with its place.
func (v *view) setting(keyword string) string {
	return keyword + " " + v.settings.Get(keyword) + " (" + v.origin(keyword) + ")"
}

func (v *view) origin(keyword string) string {
	if origin := v.settings.Origin(keyword); origin != "" {
		return origin
	}
	return "sshd's default"
}

// A keyLine is a line of an authorized_keys file.
type keyLine struct {
	authkeys.Entry
	file *file
}

func (l keyLine) where() string { return l.file.path + ":" + strconv.Itoa(l.Line) }

// lines returns those that admit key: its own, or for a certificate, its authority's.
func (v *view) lines(key ssh.PublicKey) []keyLine {
	cert := pubkey.Certificate(key)
	certified := cert != nil
	if certified {
		key = cert.SignatureKey
	}
	var lines []keyLine
	for _, path := range v.keyFiles {
		for _, entry := range v.files[path].text.Find(key) {
			if entry.Options.Has("cert-authority") == certified {
				lines = append(lines, keyLine{entry, v.files[path]})
			}
		}
	}
	return lines
}

// expiry returns the end of a line's life, which is in the host's time zone
// unless it says otherwise.
func (v *view) expiry(l keyLine) (time.Time, bool) {
	t, ok := l.Options.Expiry()
	text, _ := l.Options.Get("expiry-time")
	if text = strings.ToUpper(text); ok && !strings.HasSuffix(text, "Z") && !strings.HasSuffix(text, "UTC") {
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, v.zone)
	}
	return t, ok
}

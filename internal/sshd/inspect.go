// Package sshd finds out, through a login, how a host's SSH server is set up:
// its settings for an account, and the key files that it really reads.
//
// It evaluates the configuration itself. "sshd -T" needs root or a host key,
// runs once per account, and cannot judge a configuration that is not yet
// installed.
package sshd

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/remote"
)

// listenerScript defines the shell function find_listener.
//
//go:embed listener.sh
var listenerScript string

//go:embed inspect.sh
var inspectScript string

// A Query says what to inspect.
type Query struct {
	User string // the account; "" is the login's own
	All  bool   // every account, in place of User
	Sudo bool   // read as root
	// AnyRoute makes KeyFiles add the files that apply only to logins from other
	// addresses or to other ports.
	AnyRoute bool
	// Then is a script to run afterwards, which so needs no session of its own.
	Then string
}

// An Account is a user of the host.
type Account struct {
	Name, Home, Shell string
	UID               int
	Groups            []string
}

// A Server is what Inspect saw.
type Server struct {
	OpenSSH bool   // otherwise Config is empty
	NixOS   bool   // files under /etc are regenerated
	PID     int    // the listener; 0 if it is hidden, or each connection starts its own
	Command string // the listener's command line
	Config  Config
	// Unreadable lists the configuration that is missing from Config, so that
	// the settings may be wrong.
	Unreadable []string
	Accounts   []Account // those asked for that exist
	Then       string    // what Query.Then printed

	openWrt, anyRoute bool
	login             Login
	matches           map[string][]string // the files behind each wildcard
}

// Inspect looks at the server that conn is logged in to. It changes nothing.
func Inspect(ctx context.Context, conn *sshure.Conn, q Query) (*Server, error) {
	self := conn.Target().Settings.User
	user, kind := cmp.Or(q.User, self), ""
	if q.All {
		user = ""
	}
	s := &Server{anyRoute: q.AnyRoute, OpenSSH: strings.Contains(conn.Info().ServerVersion, "OpenSSH"), Config: Config{Files: map[string]string{}}}
	if s.OpenSSH || conn.Info().SystemSSH != "" && conn.Info().ServerVersion == "" {
		s.OpenSSH, kind = true, "openssh"
	}
	end := rand.Text()
	out, err := output(ctx, conn, q.Sudo, remote.Compact(listenerScript+inspectScript+"printf "+end+"\n"+q.Then), kind, user)
	out, s.Then, _ = strings.Cut(out, end)
	if err == nil && q.Sudo { // sudo changes the environment
		var session string
		session, err = output(ctx, conn, false, `printf 'session\0%s\0%s\0' "${SSH_CONNECTION-}" "$HOME"`)
		out += session
	}
	if err != nil {
		return nil, err
	}
	home, err := s.parse(out)
	if err != nil {
		return nil, err
	}
	if user != "" { // what came may be the whole of /etc/passwd
		s.Accounts = slices.DeleteFunc(s.Accounts, func(a Account) bool { return a.Name != user })
	}
	// OpenSSH goes by the user database. Another server may have accounts of its own.
	if i := slices.IndexFunc(s.Accounts, func(a Account) bool { return a.Name == self }); i >= 0 && !s.OpenSSH {
		s.Accounts[i].Home = home
	} else if i < 0 && (user == self || q.All && !s.OpenSSH) {
		s.Accounts = append(s.Accounts, Account{Name: self, UID: -1, Home: home})
	}
	return s, s.expandWildcards(ctx, conn, q.Sudo)
}

func output(ctx context.Context, conn *sshure.Conn, sudo bool, script string, args ...string) (string, error) {
	cmd := conn.Shell(ctx, script, args...)
	cmd.Sudo = sudo
	out, err := bounded.Output(cmd, 64<<20)
	if err != nil {
		return "", fmt.Errorf("reading the server's settings: %w", err)
	}
	return string(out), nil
}

const globScript = `IFS=; for pattern; do for file in $pattern; do [ ! -e "$file" ] || printf '%s\0%s\0' "$pattern" "$file"; done; done`

// expandWildcards finds the files behind the patterns that AuthorizedKeysFile
// may have since OpenSSH 10.0.
func (s *Server) expandWildcards(ctx context.Context, conn *sshure.Conn, sudo bool) error {
	matches := map[string][]string{}
	for _, account := range s.Accounts {
		for _, file := range s.KeyFiles(account) {
			if strings.ContainsAny(file, "*?[") {
				matches[file] = nil
			}
		}
	}
	if len(matches) == 0 {
		return nil
	}
	out, err := output(ctx, conn, sudo, globScript, slices.Collect(maps.Keys(matches))...)
	for pair := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		if len(pair) == 2 {
			matches[pair[0]] = append(matches[pair[0]], pair[1])
		}
	}
	s.matches = matches
	return err
}

// parse reads what inspect.sh prints, and returns $HOME.
func (s *Server) parse(out string) (home string, err error) {
	fields := strings.Split(out, "\x00")
	if len(fields)%3 != 1 {
		return "", errors.New("the server's settings came back garbled")
	}
	for triple := range slices.Chunk(fields[:len(fields)-1], 3) {
		switch name, text := triple[1], triple[2]; triple[0] {
		case "session":
			home = text
			if f := strings.Fields(name); len(f) == 4 {
				s.login.Address, s.login.LocalAddress = f[0], f[2]
				s.login.LocalPort, _ = strconv.Atoi(f[3])
			}
		case "system":
			s.NixOS, s.openWrt = text == "nixos", text == "openwrt"
		case "listener":
			s.PID, _ = strconv.Atoi(name)
			s.Command, s.Config.Options = strings.TrimSpace(text), commandOptions(text)
		case "main":
			s.Config.Main = name
		case "file":
			s.Config.Files[name] = text
		case "unreadable":
			s.Unreadable = append(s.Unreadable, name)
		case "account":
			if f := strings.Split(name, ":"); len(f) >= 7 { // macOS has three more fields in the middle
				if uid, err := strconv.Atoi(f[2]); err == nil {
					s.Accounts = append(s.Accounts, Account{Name: f[0], UID: uid, Home: f[len(f)-2], Shell: f[len(f)-1], Groups: strings.Fields(text)})
				}
			}
		}
	}
	return home, nil
}

// commandOptions returns the -o lines of a command whose arguments were joined
// with spaces. Each runs up to the next flag.
func commandOptions(command string) []string {
	var options []string
	for _, arg := range strings.Split(command, " -")[1:] {
		if option, ok := strings.CutPrefix(strings.TrimLeft(arg, "46Ddeiq"), "o"); ok {
			options = append(options, strings.TrimSpace(option))
		}
	}
	return options
}

// Login describes a login to account by the route that Inspect came.
func (s *Server) Login(account Account) Login {
	login := s.login
	login.Account = account
	return login
}

// Settings returns the settings for such a login.
func (s *Server) Settings(account Account) *Settings { return s.Config.Settings(s.Login(account)) }

// KeyFiles returns the absolute paths that the server reads account's keys
// from, whether or not they exist.
func (s *Server) KeyFiles(account Account) []string {
	switch {
	case s.OpenSSH:
		named := s.Settings(account).KeyFiles()
		if s.anyRoute {
			named = append(named, s.Config.keyFilesElsewhere(account)...)
		}
		var files []string
		for i, file := range named {
			if slices.Contains(named[:i], file) {
				continue
			}
			if matches, ok := s.matches[file]; ok {
				files = append(files, matches...)
			} else {
				files = append(files, file)
			}
		}
		return files
	case s.openWrt && account.UID == 0:
		return []string{"/etc/dropbear/authorized_keys"}
	default:
		return []string{path.Join(account.Home, ".ssh/authorized_keys")}
	}
}

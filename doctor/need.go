package doctor

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A Need is something that work requires of a host. Make one with [ParseNeed].
type Need struct {
	kind, arg string
	lasts     time.Duration
}

const (
	needSudo    = "sudo"
	needSFTP    = "sftp"
	needDocker  = "docker"
	needSocket  = "socket"
	needTCP     = "tcp"
	needCommand = "command"
	needWrite   = "write"
	needValid   = "valid"

	dockerSocket = "/var/run/docker.sock"
)

// ParseNeed reads one of these:
//
//	sudo          commands run as root
//	sftp          the SFTP subsystem answers
//	docker        Docker answers at /var/run/docker.sock, or with docker:PATH, there
//	socket:PATH   a forward to this unix socket connects
//	tcp:ADDR      a forward to HOST:PORT, or to a PORT of the host itself, connects
//	command:NAME  this program is in the PATH
//	write:DIR     files can be made in this folder
//	valid:TIME    the credential lasts this long, such as 2h or 7d
func ParseNeed(text string) (Need, error) {
	kind, arg, hasArg := strings.Cut(text, ":")
	n := Need{kind: strings.ToLower(kind), arg: arg}
	var ok bool
	var want string
	switch n.kind {
	case needSudo, needSFTP:
		ok, want = !hasArg, n.kind+" alone"
	case needDocker:
		ok, want = !hasArg || strings.HasPrefix(arg, "/"), "docker, or docker:PATH with an absolute path"
	case needSocket:
		ok, want = strings.HasPrefix(arg, "/"), "socket:PATH with an absolute path"
	case needTCP:
		host, port, err := net.SplitHostPort(arg)
		if err != nil {
			host, port = "", arg
		}
		number, err := strconv.ParseUint(port, 10, 16)
		n.arg = net.JoinHostPort(cmp.Or(host, "localhost"), port)
		ok, want = err == nil && number > 0, "tcp:HOST:PORT or tcp:PORT"
	case needCommand:
		ok, want = arg != "", "command:NAME"
	case needWrite:
		ok, want = arg != "", "write:DIR"
	case needValid:
		n.lasts, _ = time.ParseDuration(arg)
		if days, err := strconv.ParseUint(strings.TrimSuffix(arg, "d"), 10, 16); err == nil && strings.HasSuffix(arg, "d") {
			n.lasts = time.Duration(days) * 24 * time.Hour
		}
		ok, want = n.lasts > 0, "valid:TIME, such as valid:2h or valid:7d"
	default:
		want = "sudo, sftp, docker, socket:PATH, tcp:ADDR, command:NAME, write:DIR or valid:TIME"
	}
	if !ok || strings.ContainsFunc(arg, unicode.IsControl) {
		return Need{}, fmt.Errorf("need %q: want %s", text, want)
	}
	return n, nil
}

// String returns the need as [ParseNeed] reads it.
func (n Need) String() string {
	if n.arg == "" {
		return n.kind
	}
	return n.kind + ":" + n.arg
}

// takesCommands is true of valid too, which says nothing of what a host is for.
func (n Need) takesCommands() bool {
	return n.kind == needSudo || n.kind == needCommand || n.kind == needWrite || n.kind == needValid
}

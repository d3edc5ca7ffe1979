package sshuretest

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Daemon is the program behind an [SSHD].
type Daemon int

// The daemons. All but System need root on Linux, and all but it and OpenSSH
// need the programs in [Tools].
const (
	OpenSSH    Daemon = iota // Debian's 9.2, or else the machine's, with PAM
	OpenSSH87                // without PAM
	OpenSSH105               // without PAM; it penalises failed logins
	Dropbear                 // takes Args, but no Lines or UserCA
	TinySSH                  // likewise; Ed25519 keys only, and no forwarding

	// System is the machine's sshd, run as the current user without isolation.
	// The first account's keys log in as that user; ~/.ssh/authorized_keys is not read.
	System
)

func (d Daemon) String() string {
	return [...]string{"OpenSSH", "OpenSSH8.7", "OpenSSH10.5", "Dropbear", "TinySSH", "System"}[d]
}

// configure writes the host's keys and sshd_config.
func (s *SSHD) configure() {
	s.t.Helper()
	write := func(name, content string, perm os.FileMode) string {
		writeFile(s.t, filepath.Join(s.root(), s.etc, name), content, perm)
		return s.etc + "/" + name
	}
	var defaults, keyFiles []string
	for i, key := range s.config.HostKeys {
		name := fmt.Sprintf("ssh_host_%d_key", i)
		keyFiles = append(keyFiles, write(name, key.PEM(s.t, ""), 0o600))
		write(name+".pub", key.Authorized(), 0o644)
		defaults = append(defaults, "HostKey "+keyFiles[i])
	}
	if s.config.UserCA.Key != nil {
		defaults = append(defaults, "TrustedUserCAKeys "+write("user_ca.pub", s.config.UserCA.Authorized(), 0o644))
	}
	defaults = append(defaults, fmt.Sprint("Port ", s.Port), "PidFile "+s.pidFile(),
		"LogLevel VERBOSE", "PermitRootLogin yes", "KbdInteractiveAuthentication no", "PrintMotd no")

	sftp := "internal-sftp"
	switch s.config.Daemon {
	case OpenSSH:
		defaults = append(defaults, "UsePAM yes")
		sftp = "/usr/lib/openssh/sftp-server"
	case OpenSSH105:
		const libexec = "/opt/conda/openssh-10.5/libexec/"
		defaults = append(defaults, "SshdSessionPath "+libexec+"sshd-session", "SshdAuthPath "+libexec+"sshd-auth")
	case System:
		defaults = append(defaults, "AuthorizedKeysFile "+s.etc+"/authorized_keys", "StrictModes no",
			"PasswordAuthentication no", "PermitUserRC no", "AllowUsers "+s.User)
	case Dropbear:
		s.Run(`for key; do dropbearconvert openssh dropbear "$key" "$key.dropbear"; done`, keyFiles...)
		return
	case TinySSH:
		key, ok := s.config.HostKeys[0].Private.(ed25519.PrivateKey)
		if !ok {
			s.t.Fatal("TinySSH takes only an Ed25519 host key")
		}
		write(".ed25519.sk", string(key), 0o600)
		write("ed25519.pk", string(key[ed25519.SeedSize:]), 0o644)
		return
	}
	// Of these keywords sshd takes every line, not just the first.
	if !sets(s.config.Lines, "ListenAddress") {
		defaults = append(defaults, "ListenAddress 127.0.0.1")
	}
	if !sets(s.config.Lines, "Subsystem sftp") {
		defaults = append(defaults, "Subsystem sftp "+sftp)
	}

	// The first value wins, and a Match block lasts to the end of the file.
	lines := strings.Split(strings.Join(s.config.Lines, "\n"), "\n")
	match := slices.IndexFunc(lines, func(line string) bool { return sets([]string{line}, "Match") })
	if match < 0 {
		match = len(lines)
	}
	must(s.t, os.Mkdir(filepath.Join(s.root(), s.etc, "sshd_config.d"), 0o755))
	include := []string{"Include " + s.etc + "/sshd_config.d/*.conf"}
	write("sshd_config", joinLines(slices.Concat(include, lines[:match], defaults, lines[match:])), 0o644)
}

// Start starts the daemon after Stop, with /etc/ssh/sshd_config as it is now.
func (s *SSHD) Start() {
	s.t.Helper()
	if s.config.Daemon == TinySSH {
		s.startTinySSH()
		return
	}
	pidFile := s.root() + s.pidFile()
	os.Remove(pidFile)
	log := s.openLog()
	defer log.Close()
	cmd := s.Command(s.program(), s.flags()...)
	cmd.Stderr = log

	gone := make(chan struct{})
	if s.init == 0 {
		if result := Run(s.t, s.Command(s.program(), append(s.flags(), "-t")...)); result.Code != 0 {
			s.t.Fatalf("sshd refuses its configuration: %v%s", result, s.Log())
		}
		s.stop = Background(s.t, cmd)
	} else {
		detach(cmd)
		must(s.t, cmd.Start())
		go func() {
			_ = cmd.Wait()
			close(gone)
		}()
		s.stop = func() {
			s.Run(`kill -KILL "$(cat "$1")" || true`, s.pidFile())
			<-gone
		}
	}
	Eventually(s.t, "the daemon to listen", func() bool {
		select {
		case <-gone:
			s.t.Fatalf("%v did not start:\n%s", s.config.Daemon, s.Log())
		default:
		}
		pid, _ := os.ReadFile(pidFile)
		return len(pid) > 0
	})
}

// Stop ends the daemon, so that its port refuses connections. Open sessions go
// on, as they do on a real host: a [Relay] cuts those.
func (s *SSHD) Stop() {
	s.t.Helper()
	s.stop()
	s.stop = func() {}
}

// Restart is Stop and Start.
func (s *SSHD) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

func (s *SSHD) pidFile() string { return s.run + "/sshd.pid" }

func (s *SSHD) openLog() *os.File {
	s.t.Helper()
	log, err := os.OpenFile(s.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(s.t, err)
	return log
}

// program returns the daemon's path as the host sees it.
func (s *SSHD) program() string {
	s.t.Helper()
	conda := func(env string) string {
		Program(s.t, "conda/"+env+"/bin/sshd")
		return "/opt/conda/" + env + "/bin/sshd"
	}
	debian := func(name string) string {
		Program(s.t, name)
		return "/usr/sbin/" + name
	}
	switch s.config.Daemon {
	case OpenSSH87:
		return conda("openssh-8.7")
	case OpenSSH105:
		return conda("openssh-10.5")
	case Dropbear:
		return debian("dropbear")
	case TinySSH:
		return debian("tinysshd")
	case System:
		return Program(s.t, "sshd")
	default:
		return debian("sshd")
	}
}

func (s *SSHD) flags() []string {
	flags := []string{"-D", "-E", s.run + "/sshd.log", "-f", s.etc + "/sshd_config"}
	if s.config.Daemon == Dropbear {
		flags = []string{"-F", "-E", "-p", s.Addr(), "-P", s.pidFile()}
		for i := range s.config.HostKeys {
			flags = append(flags, "-r", fmt.Sprintf("%s/ssh_host_%d_key.dropbear", s.etc, i))
		}
	}
	return append(flags, s.config.Args...)
}

// startTinySSH stands in for inetd, since tinysshd does not listen.
func (s *SSHD) startTinySSH() {
	s.t.Helper()
	program := s.program()
	args := slices.Concat([]string{"-v", "-x", "sftp=/usr/lib/openssh/sftp-server"}, s.config.Args, []string{s.etc})
	log := s.openLog()
	s.t.Cleanup(func() { log.Close() })
	listener, _ := listen(s.t, s.Port)
	s.stop = serve(s.t, listener, func(conn net.Conn) {
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			return
		}
		defer socket.Close()
		cmd := s.Command(program, args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = socket, socket, log
		if cmd.Start() == nil {
			go func() { _ = cmd.Wait() }()
		}
	})
}

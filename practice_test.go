package sshure_test

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/server"
)

// Examples have no *testing.T for sshuretest, so they start their hosts with these.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(path string, data []byte) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, data, 0o600))
}

type practice struct {
	dir             string
	port            int
	hostKey, signer ssh.Signer
	stop            func()
}

func startPractice() practice {
	p := practice{dir: must(os.MkdirTemp("", "example"))}
	_, host, _ := ed25519.GenerateKey(nil)
	_, user, _ := ed25519.GenerateKey(nil)
	p.hostKey, p.signer = must(ssh.NewSignerFromKey(host)), must(ssh.NewSignerFromKey(user))
	write(filepath.Join(p.dir, "key"), pem.EncodeToMemory(must(ssh.MarshalPrivateKey(user, ""))))
	write(filepath.Join(p.dir, ".ssh", "authorized_keys"), ssh.MarshalAuthorizedKey(p.signer.PublicKey()))

	ctx, cancel := context.WithCancel(context.Background())
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	p.port = listener.Addr().(*net.TCPAddr).Port
	go (&server.Practice{Accounts: []server.Account{{Name: "alice", Home: p.dir}}, HostKeys: []ssh.Signer{p.hostKey}}).Serve(ctx, listener)
	p.stop = func() {
		cancel()
		_ = os.RemoveAll(p.dir)
	}
	return p
}

func practiceHost() (address string, hostKey ssh.PublicKey, signer ssh.Signer, stop func()) {
	p := startPractice()
	return fmt.Sprint("127.0.0.1:", p.port), p.hostKey.PublicKey(), p.signer, p.stop
}

func practiceHosts(names ...string) (config string, stop func()) {
	p := startPractice()
	write(filepath.Join(p.dir, "known"), append([]byte("* "), ssh.MarshalAuthorizedKey(p.hostKey.PublicKey())...))
	config = filepath.Join(p.dir, "config")
	write(config, fmt.Appendf(nil, "Host %s\nHostName 127.0.0.1\nPort %d\nUser alice\nIdentityFile %[3]s/key\nUserKnownHostsFile %[3]s/known\nGlobalKnownHostsFile none\n",
		strings.Join(names, " "), p.port, p.dir))
	return config, p.stop
}

func practiceService(answer string) (socket string, stop func()) {
	dir := must(os.MkdirTemp("", "example"))
	socket = filepath.Join(dir, "socket")
	listener := must(new(net.ListenConfig).Listen(context.Background(), "unix", socket))
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })}
	go func() { _ = web.Serve(listener) }()
	return socket, func() {
		_ = web.Close()
		_ = os.RemoveAll(dir)
	}
}

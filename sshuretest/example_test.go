package sshuretest_test

import (
	"fmt"
	"log"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

func Example() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	host := sshuretest.NewServer(t, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "deploy", Password: "secret"}},
	})
	client, err := ssh.Dial("tcp", host.Addr(), host.ClientConfig(ssh.Password("secret")))
	if err != nil {
		t.Fatalf("login: %v", err)
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		t.Fatalf("session: %v", err)
	}
	out, err := session.Output("printf 'hello, %s' $USER")
	fmt.Println(string(out), err)
	// Output: hello, deploy <nil>
}

// exampleT is as much of a *testing.T as the example needs.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

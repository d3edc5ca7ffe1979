package sshure_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
)

func ExampleClient() {
	config, stop := practiceHosts("web1")
	defer stop()
	ctx := context.Background()

	// With no ConfigFile, the client reads ~/.ssh/config.
	client := sshure.Client{ConfigFile: config}
	defer client.Close()
	conn, err := client.Connect(ctx, "web1")
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("logged in as", conn.Target().Settings.User, "with a key from a", conn.Info().Credential.Kind)
	// Output: logged in as alice with a key from a file
}

func ExampleHost() {
	address, hostKey, signer, stop := practiceHost()
	defer stop()

	client := sshure.Client{ConfigFile: "none"}
	defer client.Close()
	conn, err := client.ConnectHost(context.Background(), sshure.Host{
		Name:     address,
		User:     "alice",
		Signers:  []ssh.Signer{signer},
		Password: sshure.Password("tried only if the key is refused"),
		HostKey:  hostKey,
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(conn.Info().Credential.Kind)
	// Output: memory
}

func ExampleConn() {
	config, stop := practiceHosts("web1")
	defer stop()
	service, stopService := practiceService("pong")
	defer stopService()
	ctx := context.Background()

	client := sshure.Client{ConfigFile: config}
	defer client.Close()
	conn, err := client.Connect(ctx, "web1")
	if err != nil {
		log.Print(err)
		return
	}
	// An HTTP client for a unix socket on the host, such as Docker's.
	web := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return conn.DialContext(ctx, "unix", service)
	}}}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://service/ping", nil)
	response, err := web.Do(request)
	if err != nil {
		log.Print(err)
		return
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
	// Output: pong
}

func ExampleCmd() {
	config, stop := practiceHosts("web1")
	defer stop()
	ctx := context.Background()

	client := sshure.Client{ConfigFile: config}
	defer client.Close()
	conn, err := client.Connect(ctx, "web1")
	if err != nil {
		log.Print(err)
		return
	}
	out, err := conn.Command(ctx, "echo", "arguments stay text: $HOME; `id`").Output()
	fmt.Print(string(out), err, "\n")

	var exit *sshure.ExitError
	if errors.As(conn.Shell(ctx, `exit "$1"`, "3").Run(), &exit) {
		fmt.Println("exit status", exit.Code)
	}
	// Output:
	// arguments stay text: $HOME; `id`
	// <nil>
	// exit status 3
}

// This example needs a host that "ssh web1" logs in to.
func ExampleDial() {
	client, err := sshure.Dial(context.Background(), "web1")
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	session, err := client.NewSession()
	if err != nil {
		log.Print(err)
		return
	}
	defer session.Close()
	out, err := session.Output("uname -r")
	fmt.Println(string(out), err)
}

func ExampleEach() {
	config, stop := practiceHosts("web1", "web2")
	defer stop()

	client := sshure.Client{ConfigFile: config, Pace: sshure.Pace{Timeout: time.Minute}}
	defer client.Close()
	greet := func(ctx context.Context, conn *sshure.Conn) ([]byte, error) {
		return conn.Command(ctx, "printf", "hello from %s", conn.Host().Name).Output()
	}
	for result := range sshure.Each(context.Background(), &client, sshure.Hosts("web1", "web2"), greet) {
		fmt.Printf("%s: %s\n", result.Status(), result.Value)
	}
	// Unordered output:
	// ok: hello from web1
	// ok: hello from web2
}

func ExampleLoginError() {
	config, stop := practiceHosts("web1")
	defer stop()

	client := sshure.Client{ConfigFile: config}
	defer client.Close()
	_, err := client.Connect(context.Background(), "bob@web1")
	var refused *sshure.LoginError
	if errors.As(err, &refused) {
		fmt.Println(refused.Hop, refused.Cause, "certain:", refused.Certain)
		for _, attempt := range refused.Attempts {
			fmt.Println(attempt.Kind, attempt.Outcome)
		}
	}
	// Output:
	// bob@web1 key_refused certain: false
	// file refused
}

func ExampleTrace() {
	config, stop := practiceHosts("web1")
	defer stop()

	client := sshure.Client{ConfigFile: config}
	defer client.Close()
	ctx := sshure.WithTrace(context.Background(), &sshure.Trace{
		Handshake: func(hop string, h sshure.Handshake) { fmt.Println(hop, "shows", h.HostKey.Type()) },
		Attempt:   func(hop string, a sshure.Attempt) { fmt.Println(hop, a.Kind, a.Outcome) },
	})
	if _, err := client.Connect(ctx, "web1"); err != nil {
		log.Print(err)
	}
	// Output:
	// web1 shows ssh-ed25519
	// web1 file accepted
}

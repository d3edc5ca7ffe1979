package tunnel_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/tunnel"
)

// Reach a database that listens on its host's loopback, through a free port here.
func ExampleOpen() {
	var client sshure.Client
	defer client.Close()

	database := sshconfig.Forward{Kind: sshconfig.LocalForward, Target: sshconfig.Endpoint{Host: "localhost", Port: 5432}}
	t, err := tunnel.Open(context.Background(), &client, sshure.Host{Name: "db"}, tunnel.Hooks{}, database)
	if err != nil {
		log.Print(err)
		return
	}
	defer t.Close()
	fmt.Println("postgres://" + tunnel.Address(t.Forwards()[0].Listen))
}

func ExampleAddress() {
	forward, err := sshconfig.ParseForward(sshconfig.LocalForward, "8080:[2001:db8::1]:80")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tunnel.Address(forward.Listen), tunnel.Address(forward.Target))
	// Output: localhost:8080 [2001:db8::1]:80
}

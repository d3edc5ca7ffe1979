package gateway_test

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/gateway"
)

func Example() {
	var client sshure.Client
	defer client.Close()
	g, err := gateway.Start(context.Background(), &client, sshure.Hosts("pve1", "pve2"), gateway.Options{
		Failed: func(_ sshure.Host, err error) { log.Print(err) },
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer g.Close()

	tool := exec.Command("tofu", "apply")
	tool.Env = append(os.Environ(), g.Env()...)
	tool.Stdin, tool.Stdout, tool.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := tool.Run(); err != nil {
		log.Print(err)
	}
}

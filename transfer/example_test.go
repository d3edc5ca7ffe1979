package transfer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/transfer"
)

// Deploy a site and its settings to several hosts.
func Example() {
	ctx := context.Background()
	var client sshure.Client
	defer client.Close()
	options := transfer.Options{Sudo: true, Delete: true}
	deploy := func(ctx context.Context, conn *sshure.Conn) (transfer.Result, error) {
		if err := transfer.WriteFile(ctx, conn, "/etc/site.env", []byte("MODE=live\n"), 0o600, options); err != nil {
			return transfer.Result{}, err
		}
		return transfer.Push(ctx, conn, "site", "/var/www", options)
	}
	for result := range sshure.Each(ctx, &client, sshure.Hosts("web1", "web2"), deploy) {
		if result.Err != nil {
			log.Print(result.Err)
			continue
		}
		fmt.Println(result.Host.Name, "got", result.Value.Copied)
	}
}

package access_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
)

func ExampleGuard() {
	ctx := context.Background()
	var client sshure.Client
	defer client.Close()
	conn, err := client.Login(ctx, "web1")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	outcome, err := access.Guard(ctx, conn, access.Change{
		Apply:   access.Line("echo Port 2222 >/etc/ssh/sshd_config.d/port.conf"),
		NewPort: 2222,
		Sudo:    true,
	})
	if errors.Is(err, sshure.ErrRolledBack) {
		fmt.Println("the host is as it was:", err, outcome.Stderr)
	}
}

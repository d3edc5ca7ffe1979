package nixos_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/nixos"
)

func Example() {
	ctx := context.Background()
	system, err := nixos.Build(ctx, ".", "web1", os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	var client sshure.Client
	defer client.Close()
	conn, err := client.Login(ctx, "root@web1")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	result, err := nixos.Deploy(ctx, conn, system, nixos.Options{Action: nixos.Reboot})
	fmt.Println(sshure.StatusOf(err), result.Path, result.FailedUnits)
}

func ExampleReadNixOps() {
	machines, err := nixos.ReadNixOps(context.Background(), "testdata/export.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range machines {
		fmt.Println(m.Host.Name, m.Host.User, m.Host.Address, m.Host.Port)
	}
	// Output: web deploy web.example 2222
}

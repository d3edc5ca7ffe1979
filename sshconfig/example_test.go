package sshconfig_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sshure/sshure/sshconfig"
)

func Example() {
	config, err := sshconfig.Load("testdata/config")
	if err != nil {
		log.Fatal(err)
	}
	settings, err := config.Resolve(context.Background(), sshconfig.Query{Host: "web1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(settings.User, settings.HostName, settings.Port, settings.Jumps())
	for _, key := range settings.Values(sshconfig.IdentityFile) {
		fmt.Println(key.Text, "from", key.Origin)
	}
	// Output:
	// deploy web1.example.com 22 [bastion]
	// /keys/deploy from testdata/config:7
}

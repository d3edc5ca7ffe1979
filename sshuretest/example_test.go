package sshuretest_test

import (
	"fmt"

	"github.com/sshure/sshure/sshuretest"
)

// In a test, host comes from NewSSHD or NewServer.
func ExampleEndpoint() {
	host := sshuretest.Endpoint{Port: 2222, User: "alice"}
	asRoot := host
	asRoot.User = "root"
	fmt.Println(asRoot.User + "@" + asRoot.Addr())
	// Output: root@127.0.0.1:2222
}

package inventory_test

import (
	"fmt"
	"log"

	"github.com/sshure/sshure/inventory"
)

func Example() {
	inv, err := inventory.Load("testdata/hosts.yml")
	if err != nil {
		log.Fatal(err)
	}
	hosts, err := inv.Select("pve", "!pve2")
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range hosts {
		fmt.Println(host.Name, host.User, host.Address)
	}
	// Output:
	// pve1 root 192.0.2.11
	// pve3 root 192.0.2.13
}

func ExampleExpand() {
	hosts, err := inventory.Expand([]string{"web[09-10]", "root@db:2222"})
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range hosts {
		fmt.Println(host.Name)
	}
	// Output:
	// web09
	// web10
	// root@db:2222
}

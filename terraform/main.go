// Command terraform-provider-sshure is sshure's provider for Terraform and OpenTofu.
package main

import (
	"log"

	"github.com/sshure/sshure/terraform/internal/provider"
)

func main() {
	if err := provider.Serve(); err != nil {
		log.Fatal(err)
	}
}

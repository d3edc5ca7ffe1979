package rke_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/rke"
)

func open(client *sshure.Client) *rke.Cluster {
	inv, err := inventory.Load("testdata/cluster.yml")
	if err != nil {
		log.Fatal(err)
	}
	hosts, err := inv.Select()
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := rke.Open(client, inv, hosts)
	if err != nil {
		log.Fatal(err)
	}
	return cluster
}

func Example() {
	var client sshure.Client
	defer client.Close()
	for _, node := range open(&client).Hosts("etcd") {
		fmt.Println(node.Name, node.Alias)
	}
	// Output: master 192.0.2.1
}

func ExampleCluster_Snapshot() {
	var client sshure.Client
	defer client.Close()
	results, err := open(&client).Snapshot(context.Background(), rke.Snapshot{Name: "nightly", Download: "backups"})
	if err != nil {
		log.Panic(err)
	}
	for result := range results {
		fmt.Println(result.Host.Name, result.Value.Path, result.Err)
	}
}

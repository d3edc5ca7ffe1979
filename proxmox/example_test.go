package proxmox_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/proxmox"
)

func Example() {
	replies := map[string]string{
		"/api2/json/nodes":          `[{"node": "pve2"}, {"node": "pve1"}]`,
		"/api2/json/cluster/status": `[]`,
		"/api2/json/storage":        `[{"storage": "local", "path": "/var/lib/vz", "content": "iso,snippets", "nodes": "pve2"}]`,
	}
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data": %s}`, replies[r.URL.Path])
	}))
	defer api.Close()

	// A real program takes its Config from proxmox.FromEnv.
	config := proxmox.Config{Endpoint: api.URL, Insecure: true, Token: sshure.Password("ci@pve!token=secret")}
	ctx, client := context.Background(), &sshure.Client{ConfigFile: "none"}
	defer client.Close()
	cluster, err := proxmox.Open(ctx, client, config)
	if err != nil {
		log.Panic(err)
	}
	defer cluster.Close()
	storages, err := cluster.Storages(ctx)
	if err != nil {
		log.Panic(err)
	}
	for _, node := range cluster.Hosts() {
		fmt.Println(node.Name, storages[0].Dir, storages[0].On(node.Name))
	}
	// Output:
	// pve1 /var/lib/vz/snippets false
	// pve2 /var/lib/vz/snippets true
}

func ExampleCluster_Upload() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx, client := context.Background(), &sshure.Client{}
	defer client.Close()
	config, err := proxmox.FromEnv()
	check(err)
	cluster, err := proxmox.Open(ctx, client, config)
	check(err)
	defer cluster.Close()
	storages, err := cluster.Storages(ctx, "local")
	check(err)
	nodes, _, err := cluster.Locate(ctx, cluster.Hosts())
	check(err)
	results, err := cluster.Upload(ctx, nodes, proxmox.Snippet{Storage: storages[0], Name: "web.yml", Content: []byte("#cloud-config\n")})
	check(err)
	for result := range results {
		fmt.Println(result.Host.Name, result.Value.Volume, result.Err)
	}
}

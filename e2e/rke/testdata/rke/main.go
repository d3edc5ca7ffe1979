// Rke stands in for rke up. It reads the same settings, pings all nodes' Docker
// at once through the bastion as RKE does, writes the same two files, and fails.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

type host struct {
	Address   string `json:"address,omitempty"`
	Port      string `json:"port,omitempty"`
	User      string `json:"user,omitempty"`
	Socket    string `json:"-" yaml:"docker_socket"`
	AgentAuth bool   `json:"sshAgentAuth,omitempty"`
}

func main() {
	path := flag.String("config", os.Getenv("RKE_CONFIG"), "")
	flag.Parse()
	stateFile := strings.TrimSuffix(*path, ".yml") + ".rkestate"
	kubeconfig := filepath.Join(filepath.Dir(*path), "kube_config_"+filepath.Base(*path))
	if flag.Arg(0) == "remove" {
		check(os.Remove(stateFile))
		check(os.Remove(kubeconfig))
		return
	}
	var config struct {
		Nodes     []host `json:"nodes"`
		AgentAuth bool   `json:"sshAgentAuth" yaml:"ssh_agent_auth"`
		Bastion   host   `json:"bastionHost" yaml:"bastion_host"`
		Addons    string `json:"addons"`
	}
	check(yaml.Load(must(os.ReadFile(*path)), &config))
	keys := agent.NewClient(must(net.Dial("unix", os.Getenv("SSH_AUTH_SOCK"))))
	login := func(dial func(string, string) (net.Conn, error), h host) *ssh.Client {
		address := h.Address + ":" + h.Port
		conn, channels, requests, err := ssh.NewClientConn(must(dial("tcp", address)), address, &ssh.ClientConfig{
			User: h.User, Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(keys.Signers)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
		check(err)
		return ssh.NewClient(conn, channels, requests)
	}
	var all sync.WaitGroup
	for i, node := range config.Nodes {
		config.Nodes[i].AgentAuth = config.AgentAuth
		all.Go(func() {
			socket := must(login(login(net.Dial, config.Bastion).Dial, node).Dial("unix", node.Socket))
			must(fmt.Fprint(socket, "GET /_ping HTTP/1.0\r\n\r\n"))
			fmt.Printf("%s\n", must(io.ReadAll(must(http.ReadResponse(bufio.NewReader(socket), nil)).Body)))
		})
	}
	all.Wait()
	previous, _ := os.ReadFile(stateFile)
	check(os.WriteFile(stateFile, must(json.Marshal(map[string]any{"desiredState": map[string]any{"rkeConfig": config, "previous": string(previous)}})), 0o600))
	check(os.WriteFile(kubeconfig, []byte("kind: Config\n"), 0o600))
	os.Exit(3)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

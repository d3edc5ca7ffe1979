package rke

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sshure/sshure/gateway"
)

// ConfigOf returns the cluster.yml that rke's arguments or $RKE_CONFIG name, or "".
func ConfigOf(args []string) string {
	path := os.Getenv("RKE_CONFIG")
	eachConfig(slices.Clone(args), func(named *string) { path = *named })
	return path
}

// eachConfig lets visit read and change each value of rke's --config in args.
func eachConfig(args []string, visit func(*string)) {
	for i, arg := range args {
		switch flag, value, joined := strings.Cut(arg, "="); {
		case flag != "--config" && flag != "-config":
		case joined:
			visit(&value)
			args[i] = flag + "=" + value
		case i+1 < len(args):
			visit(&args[i+1])
		}
	}
}

// A Wrapped is what one run of rke needs to work through a gateway.
type Wrapped struct {
	// Args replaces rke's arguments, and Env adds to its environment.
	Args, Env []string

	stage *stage
	agent *keyAgent
}

// Wrap prepares a run of rke with args on a temporary copy of the cluster.yml,
// in which g is the bastion. Call [Wrapped.Close] when rke has ended, however it
// ended.
func (c *Cluster) Wrap(g *gateway.Gateway, args []string) (*Wrapped, error) {
	text, err := c.through(g)
	if err != nil {
		return nil, err
	}
	w := &Wrapped{Args: slices.Clone(args)}
	// With its key in an agent, RKE passes over every key that the file names,
	// so the nodes' entries can stay as they are.
	if w.agent, err = serveKey(g.PrivateKey, os.Getenv("SSH_AUTH_SOCK")); err != nil {
		return nil, err
	}
	if w.stage, err = newStage(c, text); err != nil {
		return nil, errors.Join(err, w.agent.close())
	}
	eachConfig(w.Args, func(path *string) { *path = w.stage.config })
	w.Env = []string{"RKE_CONFIG=" + w.stage.config, "SSH_AUTH_SOCK=" + w.agent.socket}
	return w, nil
}

// Close moves RKE's state and kubeconfig to where RKE would have put them, with
// the user's own settings in place of the gateway's. If it cannot, its error says
// where they are.
func (w *Wrapped) Close() error { return errors.Join(w.stage.finish(), w.agent.close()) }

// through returns the cluster.yml with g as its bastion.
func (c *Cluster) through(g *gateway.Gateway) ([]byte, error) {
	var doc, ours yaml.Node
	err := errors.Join(yaml.Load(c.text, &doc, yaml.WithSingleDocument()), ours.Encode(struct {
		AgentAuth bool    `yaml:"ssh_agent_auth"`
		Bastion   bastion `yaml:"bastion_host"`
	}{true, bastion{
		Address:     g.Addr.Addr().String(),
		Port:        strconv.Itoa(int(g.Addr.Port())),
		User:        gateway.BastionUser,
		IgnoreProxy: c.config.Bastion.IgnoreProxy,
	}}))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	root := doc.Content[0]
	for pair := range slices.Chunk(root.Content, 2) {
		// RKE ignores keys that it does not know, and their values may hold anchors.
		if key := pair[0]; key.Value == "ssh_agent_auth" || key.Value == "bastion_host" {
			key.Value = "replaced_" + key.Value
		}
	}
	root.Content = append(root.Content, ours.Content...)
	return yaml.Dump(&doc, yaml.WithLineWidth(-1))
}

package inventory

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/textfile"
)

// An RKENode is what a cluster.yml says of a node beyond how to log in.
type RKENode struct {
	File            string // the cluster.yml
	Index           int    // the node's place in the file's list, from 0
	InternalAddress string // its address, unless the file has one
	DockerSocket    string
	Roles           []string
}

// RKE returns the node called name, if it comes from a cluster.yml.
func (inv *Inventory) RKE(name string) (RKENode, bool) {
	if e := inv.byName[name]; e != nil && e.rke != nil {
		return *e.rke, true
	}
	return RKENode{}, false
}

// readRKE reads RKE's cluster.yml. Paths start from the working directory.
func (l *loader) readRKE(root node) error {
	var (
		r       reader
		nodes   []clusterNode
		bastion *sshure.Host
	)
	if n := root.get("bastion_host"); r.mapping(n, "bastion_host") != nil && r.field(n, "address") != "" {
		host := l.rkeLogin(&r, n, root)
		host.Name = host.Alias
		bastion = &host
	}
	for i, n := range root.get("nodes").items() {
		r.mapping(n, "a node")
		host := l.rkeLogin(&r, n, root)
		host.Name, host.Via = r.field(n, "hostname_override"), bastion
		about := &RKENode{
			File:            root.file,
			Index:           i,
			InternalAddress: cmp.Or(r.field(n, "internal_address"), host.Alias),
			DockerSocket:    cmp.Or(r.field(n, "docker_socket"), "/var/run/docker.sock"),
			Roles:           r.texts(n.get("role"), "role"),
		}
		nodes = append(nodes, clusterNode{&entry{host: host, at: n.at(), rke: about}, about.Roles})
	}
	if r.err != nil {
		return r.err
	}
	return l.putNodes(nodes)
}

// rkeLogin reads the keys that a node and the bastion share.
func (l *loader) rkeLogin(r *reader, n, cluster node) sshure.Host {
	host := sshure.Host{Alias: r.address(n), User: r.field(n, "user"), Port: r.port(n.get("port")), Origin: n.at().String()}
	keyPath := cmp.Or(r.field(n, "ssh_key_path"), r.field(cluster, "ssh_key_path"))
	certPath := cmp.Or(r.field(n, "ssh_cert_path"), r.field(cluster, "ssh_cert_path"))
	key, cert := r.field(n, "ssh_key"), r.field(n, "ssh_cert")

	if keyPath == "" && key == "" {
		// Naming RKE's default key turns off ssh's defaults, so those follow it.
		for _, name := range []string{"id_rsa", "id_ecdsa", "id_ed25519"} {
			host.IdentityFiles = append(host.IdentityFiles, localPath("", "~/.ssh/"+name))
		}
		host.IdentityFiles = slices.DeleteFunc(host.IdentityFiles, func(path string) bool { return !exists(path) })
	} else if key == "" {
		host.IdentityFiles = []string{localPath("", keyPath)}
	}
	if certPath != "" {
		host.CertificateFiles = []string{localPath("", certPath)}
	}
	if key != "" || cert != "" {
		var err error
		if host.Signers, err = inlineSigners(key, cert, localPath("", cmp.Or(keyPath, "~/.ssh/id_rsa"))); err != nil {
			l.inv.warn(n.errorf("the ssh_key or ssh_cert of %s is left out: %v", host.Alias, err))
		}
	}
	return host
}

// inlineSigners parses a key, given as text or else in keyPath, and puts its
// certificate, if there is one, in front of it.
func inlineSigners(key, cert, keyPath string) ([]ssh.Signer, error) {
	pem := []byte(key)
	if key == "" {
		var err error
		if pem, err = textfile.Read(keyPath, maxSecretFile); err != nil {
			return nil, err
		}
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		return nil, err
	}
	signers := []ssh.Signer{signer}
	if cert == "" {
		return signers, nil
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(cert))
	certificate, ok := public.(*ssh.Certificate)
	if !ok {
		return signers, errors.New("ssh_cert is not a certificate")
	}
	certified, err := ssh.NewCertSigner(certificate, signer)
	if err != nil {
		return signers, err
	}
	return []ssh.Signer{certified, signer}, nil
}

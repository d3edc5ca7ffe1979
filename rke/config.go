// Package rke serves clusters built with RKE 1, whose own SSH client cannot use
// what ssh can: certificates in an agent, ssh_config, or a password.
//
// [Open] takes the nodes of a cluster.yml from an inventory. [Cluster.Snapshot]
// then saves an etcd snapshot that RKE restores, and [Cluster.Wrap] lets the
// unmodified rke program work through sshure's logins.
package rke

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/inventory"
)

// maxFile bounds a cluster.yml and its state, which hold whole add-ons.
const maxFile = 64 << 20

// A Cluster is a cluster.yml and some of its nodes.
type Cluster struct {
	client *sshure.Client
	path   string
	text   []byte
	config config
	hosts  []sshure.Host
	nodes  map[string]inventory.RKENode
}

// config is what we need of a cluster.yml, beyond its nodes.
type config struct {
	AgentAuth    bool                    `yaml:"ssh_agent_auth"`
	KeyPath      string                  `yaml:"ssh_key_path"`
	Bastion      bastion                 `yaml:"bastion_host"`
	PrefixPath   string                  `yaml:"prefix_path"`
	SystemImages struct{ Alpine string } `yaml:"system_images"`
	Services     struct {
		Etcd struct {
			ExtraEnv []string `yaml:"extra_env"`
			Backup   struct {
				Timeout int
				S3      *s3Config `yaml:"s3backupconfig"`
			} `yaml:"backup_config"`
		}
	}
}

// bastion has the tags of both cluster.yml and the state file.
type bastion struct {
	Address     string `yaml:"address" json:"address,omitempty"`
	Port        string `yaml:"port" json:"port,omitempty"`
	User        string `yaml:"user" json:"user,omitempty"`
	AgentAuth   bool   `yaml:"ssh_agent_auth,omitempty" json:"sshAgentAuth,omitempty"`
	Key         string `yaml:"ssh_key,omitempty" json:"sshKey,omitempty"`
	KeyPath     string `yaml:"ssh_key_path,omitempty" json:"sshKeyPath,omitempty"`
	Cert        string `yaml:"ssh_cert,omitempty" json:"sshCert,omitempty"`
	CertPath    string `yaml:"ssh_cert_path,omitempty" json:"sshCertPath,omitempty"`
	IgnoreProxy bool   `yaml:"ignore_proxy_env_vars" json:"ignoreProxyEnvVars,omitempty"`
}

type s3Config struct {
	AccessKey                string `yaml:"access_key"`
	SecretKey                string `yaml:"secret_key"`
	Bucket                   string `yaml:"bucket_name"`
	CA                       string `yaml:"custom_ca"`
	Region, Endpoint, Folder string
}

// env returns the variables that make RKE's tool upload a snapshot. Unlike its
// flags, they do not show in the node's list of processes.
func (s *s3Config) env() []string {
	if s == nil {
		return nil
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return slices.DeleteFunc([]string{
		"S3_BACKUP=true", "S3_ENDPOINT=" + s.Endpoint, "S3_BUCKET_NAME=" + s.Bucket,
		"S3_BUCKET_REGION=" + s.Region, "S3_FOLDER=" + s.Folder, "S3_ENDPOINT_CA=" + encode(s.CA),
		"S3_ACCESS_KEY=" + encode(s.AccessKey), "S3_SECRET_KEY=" + encode(s.SecretKey),
	}, func(setting string) bool { return strings.Index(setting, "=") == len(setting)-1 })
}

// Open returns the cluster of hosts, which inv has from one cluster.yml. Hosts
// from other files are left out. It touches no node.
func Open(client *sshure.Client, inv *inventory.Inventory, hosts []sshure.Host) (*Cluster, error) {
	c := &Cluster{client: client, nodes: map[string]inventory.RKENode{}}
	for _, host := range hosts {
		node, ok := inv.RKE(host.Name)
		if !ok {
			continue
		}
		if c.path != "" && node.File != c.path {
			return nil, fmt.Errorf("the nodes come from two clusters, %s and %s", c.path, node.File)
		}
		c.path, c.hosts, c.nodes[host.Name] = node.File, append(c.hosts, host), node
	}
	if c.path == "" {
		return nil, errors.New("no host is a node of an RKE cluster.yml")
	}
	var err error
	if c.text, err = textfile.Read(c.path, maxFile); err != nil {
		return nil, err
	}
	if err := yaml.Load(c.text, &c.config, yaml.WithUniqueKeys(false), yaml.WithSingleDocument()); err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	return c, nil
}

// Path returns the cluster.yml's path.
func (c *Cluster) Path() string { return c.path }

// Hosts returns the nodes that have role, or all of them if role is empty.
func (c *Cluster) Hosts(role string) []sshure.Host {
	return slices.DeleteFunc(slices.Clone(c.hosts), func(h sshure.Host) bool {
		return role != "" && !slices.Contains(c.nodes[h.Name].Roles, role)
	})
}

// beside returns the path that RKE derives from its config's by this suffix.
func beside(config, suffix string) string {
	return strings.TrimSuffix(config, filepath.Ext(config)) + suffix
}

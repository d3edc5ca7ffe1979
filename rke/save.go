package rke

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/sshure/sshure/inventory"
)

const (
	snapshotDir   = "/opt/rke/etcd-snapshots"
	kubernetesDir = "/etc/kubernetes"
	// defaultTimeout is RKE's, in seconds.
	defaultTimeout = 300
	// never is a retention of a century. The tool refuses 0.
	never = "876000h"
)

// A saver saves a snapshot on one node.
type saver struct {
	*job
	docker docker
	node   inventory.RKENode
	image  string
	host   container.HostConfig
}

func (s *saver) save(ctx context.Context) (saved Saved, err error) {
	zip := s.Name + ".zip"
	saved = Saved{Path: path.Join(snapshotDir, zip), Image: s.image, HasState: s.state != nil}
	if s.DryRun {
		return saved, nil
	}
	id, err := s.create(ctx, "snapshot",
		"/opt/rke-tools/rke-etcd-backup", "etcd-backup", "save",
		"--cacert", kubernetesDir+"/ssl/kube-ca.pem",
		"--cert", kubernetesDir+"/ssl/kube-node.pem",
		"--key", kubernetesDir+"/ssl/kube-node-key.pem",
		"--name", s.Name, "--endpoints="+net.JoinHostPort(s.node.InternalAddress, "2379"), "--once",
		// The tool also deletes snapshots older than this whose names begin like Rancher's.
		"--retention="+never)
	if err != nil {
		return Saved{}, err
	}
	defer func() { err = errors.Join(err, s.docker.remove(ctx, id)) }()
	if saved.Size, err = s.makeZip(ctx, id, zip); err != nil {
		return Saved{}, errors.Join(fmt.Errorf("saving the snapshot: %w", err), s.removeState(ctx))
	}
	saved.Download, err = s.downloadOnce(ctx, id)
	return saved, err
}

// makeZip runs the tool and returns the size of what it saved. An older snapshot
// of the same name does not count.
func (s *saver) makeZip(ctx context.Context, id, zip string) (int64, error) {
	file := client.ContainerStatPathOptions{Path: "/backup/" + zip}
	old, _ := s.docker.ContainerStatPath(ctx, id, file) // Normally there is none.
	if err := s.runTool(ctx, id); err != nil {
		return 0, err
	}
	saved, err := s.docker.ContainerStatPath(ctx, id, file)
	if err == nil && saved.Stat.Mtime.Equal(old.Stat.Mtime) {
		err = errors.New("the older one is still there")
	}
	if err != nil {
		return 0, fmt.Errorf("RKE's tool reported success, but left no new %s: %w", zip, err)
	}
	return saved.Stat.Size, nil
}

// create makes a container in place of one that a cut link left behind.
func (s *saver) create(ctx context.Context, purpose string, argv ...string) (string, error) {
	name := fmt.Sprintf("sshure-%s-%d", purpose, s.node.Index)
	_ = s.docker.remove(ctx, name) // Normally there is none. Any other failure comes up next.
	etcd := s.config.Services.Etcd
	created, err := s.docker.ContainerCreate(ctx, client.ContainerCreateOptions{
		Name:       name,
		Config:     &container.Config{Image: s.image, Cmd: argv, Env: slices.Concat(etcd.ExtraEnv, etcd.Backup.S3.env())},
		HostConfig: &s.host,
	})
	return created.ID, err
}

// runTool puts the state file where the tool looks for it, and runs the tool.
func (s *saver) runTool(ctx context.Context, id string) error {
	limit := time.Duration(cmp.Or(max(s.config.Services.Etcd.Backup.Timeout, 0), defaultTimeout)) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than the backup_config timeout of %v", limit))
	defer cancel()
	if s.state != nil {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		err := w.WriteHeader(&tar.Header{Name: s.Name + ".rkestate", Mode: 0o400, Size: int64(len(s.state)), ModTime: time.Now()})
		_, writeErr := w.Write(s.state)
		if err := errors.Join(err, writeErr, w.Close()); err != nil {
			return err
		}
		if _, err := s.docker.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: kubernetesDir, Content: &archive}); err != nil {
			return err
		}
	}
	return s.docker.run(ctx, id)
}

// removeState removes the state file, which holds the cluster's keys. The tool
// does so itself only when it succeeds.
func (s *saver) removeState(ctx context.Context) error {
	if s.state == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	file := path.Join(kubernetesDir, s.Name+".rkestate")
	id, err := s.create(ctx, "clean-up", "rm", "-f", file)
	if err == nil {
		err = errors.Join(s.docker.run(ctx, id), s.docker.remove(ctx, id))
	}
	if err != nil {
		return fmt.Errorf("%s may be left on the node: %w", file, err)
	}
	return nil
}

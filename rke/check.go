package rke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/preflight"
)

// check finds out all that a snapshot on the node needs, and changes nothing.
func (j *job) check(ctx context.Context, conn *sshure.Conn) (preflight.Change[Saved], error) {
	s := &saver{job: j, node: j.nodes[conn.Host().Name]}
	var err error
	if s.docker, err = dialDocker(ctx, conn, s.node.DockerSocket); err != nil {
		return nil, err
	}
	defer s.docker.Close() // It only drops idle connections.
	info, err := s.docker.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking Docker at %s: %w", s.node.DockerSocket, err)
	}
	// RKE's tool would retry for a minute before it said so.
	if etcd, err := s.docker.ContainerInspect(ctx, "etcd", client.ContainerInspectOptions{}); err == nil && etcd.Container.State != nil && !etcd.Container.State.Running {
		return nil, errors.New("the etcd container is not running")
	}
	if s.image, err = s.findImage(ctx); err != nil {
		return nil, err
	}
	prefix := prefixPath(j.config.PrefixPath, info.Info.OperatingSystem)
	s.host = container.HostConfig{
		NetworkMode: "host",
		Binds:       []string{snapshotDir + ":/backup", path.Join(prefix, kubernetesDir) + ":" + kubernetesDir},
	}
	if slices.Contains(info.Info.SecurityOptions, "name=selinux") {
		// This works whichever way the cluster's version of RKE has labelled the folders.
		s.host.SecurityOpt = []string{"label=disable"}
	}
	return func(ctx context.Context) (Saved, error) {
		defer s.docker.Close()
		saved, err := s.save(ctx)
		if err != nil {
			// Docker's client does not say whether it was our link that died.
			if lost := touch(ctx, conn, s.node.DockerSocket); errors.Is(lost, sshure.ErrUnknown) {
				return saved, lost
			}
		}
		return saved, err
	}, nil
}

// prefixPath is where RKE keeps its files, which it moves on systems whose root
// is read-only.
func prefixPath(configured, system string) string {
	has := func(name string) bool { return strings.Contains(system, name) }
	switch {
	case configured != "" && configured != "/":
		return configured
	case has("Boot2Docker"):
		return "/mnt/sda1/rke"
	case has("RancherOS"), has("CoreOS"), has("Flatcar"):
		return "/opt/rke"
	}
	return "/"
}

// findImage picks an rke-tools image that the node has. RKE takes its tag from a
// table in the program, so we go by the traces that it leaves.
func (s *saver) findImage(ctx context.Context) (string, error) {
	has := func(name string) bool {
		_, err := s.docker.ImageInspect(ctx, name)
		return err == nil
	}
	if s.Image != "" {
		if !has(s.Image) {
			return "", fmt.Errorf("the node does not have the image %s", s.Image)
		}
		return s.Image, nil
	}
	names := []string{s.config.SystemImages.Alpine, s.stateImage}
	if rolling, err := s.docker.ContainerInspect(ctx, "etcd-rolling-snapshots", client.ContainerInspectOptions{}); err == nil && rolling.Container.Config != nil {
		names = slices.Insert(names, 0, rolling.Container.Config.Image)
	}
	if i := slices.IndexFunc(names, has); i >= 0 {
		return names[i], nil
	}
	images, err := s.docker.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return "", err
	}
	slices.SortFunc(images.Items, func(a, b image.Summary) int { return cmp.Compare(b.Created, a.Created) })
	for _, found := range images.Items {
		for _, tag := range found.RepoTags {
			if strings.HasPrefix(path.Base(tag), "rke-tools:") {
				return tag, nil
			}
		}
	}
	return "", errors.New("the node has no rke-tools image: pull the cluster's there, or name another")
}

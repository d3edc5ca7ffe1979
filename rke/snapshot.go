package rke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"regexp"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/preflight"
	"github.com/sshure/sshure/internal/textfile"
)

// A Snapshot says what to save.
type Snapshot struct {
	// Name is what rke etcd snapshot-restore takes. As with RKE, a snapshot
	// replaces an older one of the same name.
	Name string
	// Download, if set, is a local folder that gets a verified copy, NAME.zip.
	Download string
	// AllowUnreachable saves on the nodes that are ready even if others are not.
	AllowUnreachable bool
	// Image is the rke-tools image. The default is the one that the cluster uses.
	Image string
	// DryRun checks the nodes and saves nothing.
	DryRun bool
}

// A Saved is a snapshot on one node.
type Saved struct {
	Path  string `json:"path"`
	Size  int64  `json:"size"`
	Image string `json:"image"`
	// HasState says that RKE's state file is in the snapshot.
	HasState bool `json:"has_state"`
	// Download is the local copy, for the one node that it came from.
	Download string `json:"download,omitempty"`
}

// snapshotName keeps to what is safe in RKE's restore, which puts it in a shell command.
var snapshotName = regexp.MustCompile(`^\w[\w.:+-]*$`)

// maxName leaves room for a suffix in a file's name.
const maxName = 200

// A job is one snapshot on all etcd nodes.
type job struct {
	*Cluster
	Snapshot
	state      []byte // cluster.rkestate, or nil
	stateImage string // the rke-tools image that it records

	downloading sync.Mutex
	downloaded  bool
}

// Snapshot does what rke etcd snapshot-save does, through each etcd node's Docker
// socket. Unless every one of them is ready for it, none is changed. Its error
// is bad input, found before any node is touched.
func (c *Cluster) Snapshot(ctx context.Context, s Snapshot) (iter.Seq[sshure.Result[Saved]], error) {
	if !snapshotName.MatchString(s.Name) || len(s.Name) > maxName {
		return nil, fmt.Errorf("%q cannot name a snapshot: use up to %d letters, digits and _ . : + -, with a letter or digit first", s.Name, maxName)
	}
	hosts := c.Hosts("etcd")
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s: none of these nodes has the role etcd", c.path)
	}
	j := &job{Cluster: c, Snapshot: s}
	if err := j.readState(); err != nil {
		return nil, err
	}
	if s.Download != "" && !s.DryRun {
		if err := os.MkdirAll(s.Download, 0o700); err != nil {
			return nil, err
		}
	}
	plan := preflight.Plan[Saved]{Check: j.check, Partial: s.AllowUnreachable, Pace: c.client.Pace}
	return plan.Run(ctx, c.client, hosts), nil
}

func (j *job) readState() (err error) {
	path := beside(j.path, ".rkestate")
	if j.state, err = textfile.Read(path, maxFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var state struct {
		CurrentState struct {
			RKEConfig struct{ SystemImages struct{ Alpine string } }
		}
	}
	// RKE prefers the state in a snapshot, and gives up a restore if it is damaged.
	if err := json.Unmarshal(j.state, &state); err != nil {
		return fmt.Errorf("%s is damaged, and a snapshot with it could not be restored: %w", path, err)
	}
	j.stateImage = state.CurrentState.RKEConfig.SystemImages.Alpine
	return nil
}

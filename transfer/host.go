package transfer

import (
	"context"
	"fmt"

	"github.com/sshure/sshure"
)

// A purpose is what a listing is for. list.sh knows the first by its name.
type purpose string

const (
	toRead   purpose = "read"
	toDelete purpose = "delete"
	toAdd    purpose = "add" // so what cannot be read may be passed over
)

// A host is the far side of a transfer, reached through its shell or by SFTP.
type host interface {
	// list lists root. If only is not nil, it may pass over other names in root.
	list(ctx context.Context, root string, only []string, why purpose) (*tree, error)
	// send carries out a plan whose destination is on the host.
	send(ctx context.Context, p *plan) error
	// fetch copies regular files from the host to their stages.
	fetch(ctx context.Context, p *plan, files []item, dst localFolder) error
	// sums returns the SHA-256 of as many of the files as it can, in hexadecimal.
	sums(ctx context.Context, names []string) map[string]string
	close()
}

// survey lists root on the host, and returns the way that worked.
func survey(ctx context.Context, conn *sshure.Conn, options Options, root string, only []string, why purpose) (host, *tree, error) {
	sh := &shell{conn: conn, options: options}
	sh.openAhead(conn)
	t, err := sh.list(ctx, root, only, why)
	if err == nil {
		return sh, t, nil
	}
	files, err := sftpInstead(ctx, conn, options.Sudo, err)
	if err != nil {
		return nil, nil, err
	}
	if t, err = files.list(ctx, root, only, why); err != nil {
		files.close()
		return nil, nil, err
	}
	return files, t, nil
}

// notWritable is the error for a host that would not let us write below dir.
func notWritable(dir string, sudo bool, err error) error {
	fix := "use --sudo, or a destination that this user may write to"
	if sudo {
		fix = "choose a destination on a file system that root may write to"
	}
	return &sshure.NeedError{Err: err, Diagnosis: sshure.Diagnosis{
		Cause: sshure.PathNotWritable, Certain: true, Fix: fix,
		Message: fmt.Sprintf("cannot write in %q: %v", dir, err),
	}}
}

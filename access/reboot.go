package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/remote"
)

// RebootOptions adjust [Reboot].
type RebootOptions struct {
	Sudo bool
	// DryRun checks that the host could be rebooted, and leaves it running.
	DryRun bool
}

// Reboot restarts conn's host, and waits until a new login works on a new boot
// or ctx ends. The error wraps [ErrBusy] if a guard is open, since the reboot
// would roll it back.
func Reboot(ctx context.Context, conn *sshure.Conn, options RebootOptions) error {
	run := func(ctx context.Context, conn *sshure.Conn, sudo bool, script string) ([]byte, error) {
		cmd := conn.Shell(ctx, remote.Compact(guardScript("lock", "boot"))+script)
		cmd.Sudo = sudo
		return bounded.Output(cmd, bounded.Short)
	}
	// The id is read without sudo each time: root may see more of process 1.
	const check = "refuse_guarded; need_root; "
	script := check + "boot_id"
	if options.Sudo {
		if _, err := run(ctx, conn, true, check); err != nil {
			return guardError(err)
		}
		script = "boot_id"
	}
	before, err := run(ctx, conn, false, script)
	if err != nil || options.DryRun {
		return guardError(err)
	}
	// The host may go down before it answers.
	_, err = unlessSilent(ctx, 5*time.Second, func(ctx context.Context) ([]byte, error) {
		return run(ctx, conn, options.Sudo, "start_reboot")
	})
	var exit *sshure.ExitError
	var need *sshure.NeedError
	if errors.As(err, &need) || errors.As(err, &exit) && exit.Signal == "" && exit.Code < 128 {
		return fmt.Errorf("the host did not reboot: %w", guardError(err))
	}
	// Logins before the host is down would be wasted, and each may cost a touch.
	select {
	case <-conn.Done():
	case <-time.After(3 * time.Second):
	case <-ctx.Done():
	}
	info, host := conn.Info(), conn.Host()
	host.HostKey = info.HostKey
	again, err := waitFor(ctx, info.Interactive, func(ctx context.Context) (*sshure.Conn, error) {
		again, err := conn.Client().LoginHost(ctx, host)
		if err != nil {
			return nil, err
		}
		after, err := run(ctx, again, false, "boot_id")
		if err == nil && bytes.Equal(after, before) {
			err = errors.New("the host is still on the same boot")
		}
		if err != nil {
			again.Close()
			return nil, err
		}
		return again, nil
	})
	if errors.Is(ctx.Err(), context.Canceled) && err != nil {
		return fmt.Errorf("%w: the reboot was asked for; run `sshure wait %s`", sshure.ErrUnknown, conn.Host().Name)
	} else if err != nil {
		return err
	}
	again.Close()
	return nil
}

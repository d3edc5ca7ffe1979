package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed send.sh
var sendScript string

// A script is shell text that is built up command by command.
type script struct{ strings.Builder }

// each adds command as often as it takes to give it all the names.
func (s *script) each(command string, names ...string) {
	for _, run := range perCommand(names, func(name string) string { return name }) {
		s.WriteString(command)
		for _, name := range run {
			s.WriteString(" " + remote.Quote("./"+name))
		}
		s.WriteString("\n")
	}
}

// apply adds the command that each item needs, if any, and shares it among those
// that need the same.
func (s *script) apply(items []item, need func(item) (command, name string)) {
	names := map[string][]string{}
	for _, it := range items {
		if command, name := need(it); command != "" {
			names[command] = append(names[command], name)
		}
	}
	for _, command := range slices.Backward(slices.Sorted(maps.Keys(names))) {
		s.each(command, names[command]...)
	}
}

func chmodCommand(it item) string { return fmt.Sprintf("chmod %04o", it.unixMode()) }

// chmod gives the items their modes, the most open first.
func (s *script) chmod(items []item) {
	s.apply(items, func(it item) (string, string) { return chmodCommand(it), it.name })
}

// prelude starts every script of a push. With no step of its own to prepare the
// destination, a push is a round trip shorter.
func prelude(p *plan) string {
	var s script
	s.WriteString(remote.Compact(sendScript) + "stages() {\n:\n")
	s.each(`"$@"`, p.stages()...)
	s.WriteString("}\nenter " + remote.Quote(p.root) + "\n")
	for _, it := range p.unlock {
		s.each("chmod u+rwx", it.name)
	}
	return s.String()
}

func (s *shell) send(ctx context.Context, p *plan) error {
	start := prelude(p)
	var tasks []task
	large, runs := s.batches(p.files)
	for _, it := range large {
		if s.far() {
			tasks = append(tasks, s.sendPieces(p, start, it)...)
		} else {
			tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error { return s.sendFile(ctx, conn, p, start, it) })
		}
	}
	for _, run := range withFolders(runs, p.folders) {
		tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error { return s.sendRun(ctx, conn, p, start, run) })
	}

	err := s.run(ctx, tasks, p.result.Bytes)
	if err == nil {
		err = s.commit(ctx, p, start, large)
	}
	if err == nil {
		return nil
	}
	if len(tasks) > 0 && !errors.Is(err, sshure.ErrUnknown) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_ = s.command(ctx, s.conn, start).Run() // its end removes the stages
	}
	return explainWrite(err, p.root, s.options.Sudo)
}

// withFolders puts before each item of a run the new folders that it needs, and
// adds the other folders to the first run. GNU tar fails if another tar makes a
// folder while it is filling in a missing parent.
func withFolders(runs [][]item, folders []item) [][]item {
	if len(runs) == 0 && len(folders) > 0 {
		return [][]item{folders}
	}
	byName := make(map[string]item, len(folders))
	for _, it := range folders {
		byName[it.staged] = it
	}
	for i, run := range runs {
		if i == 0 {
			run = slices.Concat(run, folders)
		}
		runs[i] = make([]item, 0, len(run))
		made := map[string]bool{}
		var add func(item)
		add = func(it item) {
			if made[it.staged] {
				return
			}
			if parent, isNew := byName[path.Dir(it.staged)]; isNew {
				add(parent)
			}
			if runs[i] = append(runs[i], it); it.mode.IsDir() {
				made[it.staged] = true
			}
		}
		for _, it := range run {
			add(it)
		}
	}
	return runs
}

var (
	deniedText    = regexp.MustCompile(`Permission denied|Read-only file system|Operation not permitted`)
	overtakenText = regexp.MustCompile(`Directory not empty|File exists`)
)

// explainWrite gives the cause of a script's failure to write below dir.
func explainWrite(err error, dir string, sudo bool) error {
	exit, ok := errors.AsType[*sshure.ExitError](err)
	switch {
	case !ok:
		return err
	case deniedText.Match(exit.Stderr):
		line := exit.Stderr[bytes.LastIndexByte(exit.Stderr[:deniedText.FindIndex(exit.Stderr)[0]], '\n')+1:]
		return notWritable(dir, sudo, complaint(&sshure.ExitError{Stderr: line}))
	case bytes.HasPrefix(exit.Stderr, []byte("mv:")) && overtakenText.Match(exit.Stderr):
		return fmt.Errorf("%w: %w", errOvertaken, complaint(err))
	}
	return fmt.Errorf("writing in %q: %w", dir, complaint(err))
}

func (s *shell) sendFile(ctx context.Context, conn *sshure.Conn, p *plan, start string, it item) error {
	return p.withSource(ctx, it, piece{0, it.size}, func(r io.Reader) error {
		cmd := s.command(ctx, conn, start+`mkdir -p "${1%/*}"; cat >"$1"; keep`, "./"+it.staged)
		cmd.Stdin = r
		return cmd.Run()
	})
}

func (s *shell) sendRun(ctx context.Context, conn *sshure.Conn, p *plan, start string, run []item) error {
	start += "stages mkdir -p; "
	if s.flavor != flavorGNU { // for all but root, busybox applies the umask despite -p
		start += "umask 0; "
	}
	in := input{take: "tar -xpf -", fill: func(w io.Writer) error { return s.pack(ctx, w, p, run) }}
	if s.gzip && p.compressible(run...) {
		in = in.compressed()
	} else if s.flavor == flavorGNU {
		in = in.paced(s.conn.Info().RoundTrip)
	}
	return s.pour(ctx, conn, start, in)
}

// pack writes the items as a tar, under their staged names.
func (s *shell) pack(ctx context.Context, w io.Writer, p *plan, run []item) error {
	archive := tar.NewWriter(w)
	buffer := make([]byte, 32<<10)
	for _, it := range run {
		header := &tar.Header{Name: "./" + it.staged, Mode: it.unixMode(), ModTime: it.mtime, Uid: it.uid, Gid: it.gid, Format: tar.FormatPAX}
		if s.flavor != flavorGNU { // every tar reads GNU's long names; not every one reads PAX
			header.Format, header.ModTime = tar.FormatGNU, it.mtime.Truncate(time.Second)
		}
		switch {
		case it.mode.IsDir():
			header.Typeflag = tar.TypeDir
		case it.isLink():
			header.Typeflag, header.Linkname = tar.TypeSymlink, it.link
		default:
			header.Typeflag, header.Size = tar.TypeReg, it.size
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if header.Size == 0 {
			continue
		}
		if err := p.copySource(ctx, archive, it, piece{0, it.size}, buffer); err != nil {
			return err
		}
	}
	return archive.Close()
}

// commit moves all that is staged into place. A tar that holds only folders
// then sets their modes and times, in one process however many there are.
func (s *shell) commit(ctx context.Context, p *plan, start string, large []item) error {
	var text script
	text.WriteString(start)
	// tar sets owners only as root, though anyone may choose among their own groups.
	text.apply(p.files, func(it item) (string, string) {
		if p.to.uid == 0 || it.gid == 0 || it.isLink() {
			return "", ""
		}
		return fmt.Sprint("regroup ", it.gid), it.staged
	})
	for _, it := range large {
		if p.to.uid == 0 && (it.uid != 0 || it.gid != 0) {
			text.each(fmt.Sprintf("chown %d:%d", it.uid, it.gid), it.staged)
		}
		text.each(chmodCommand(it), it.staged)
		if s.flavor == flavorGNU {
			text.each("touch -c -d "+it.mtime.UTC().Format(time.RFC3339Nano), it.staged)
		} else {
			text.each("touch -c -t "+it.mtime.UTC().Format("200601021504.05"), it.staged)
		}
	}
	// Other tars than GNU's may drop setuid and setgid, and a new group does.
	text.apply(p.files, func(it item) (string, string) {
		if it.isLink() || it.mode == it.mode.Perm() {
			return "", ""
		}
		return chmodCommand(it), it.staged
	})
	text.each("remove", p.remove...)
	for dir, names := range p.moves {
		text.each("place "+remote.Quote("./"+path.Join(dir, p.stage)), names...)
	}
	text.chmod(p.chmod)
	text.WriteString("trap - EXIT\nstages rm -rf\n")
	if len(p.finish) == 0 {
		return s.command(ctx, s.conn, text.String()).Run()
	}

	var folders bytes.Buffer
	if err := s.pack(ctx, &folders, p, p.finish); err != nil {
		return err
	}
	text.WriteString("tar -xpf -\n")
	if s.flavor != flavorGNU {
		text.chmod(p.finish)
	}
	cmd := s.command(ctx, s.conn, text.String())
	cmd.Stdin = &folders
	return cmd.Run()
}

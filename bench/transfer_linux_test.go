package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// workspace returns a folder that both ends see, and a path in it for the copy.
func (r *rig) workspace() (dir, dst string) {
	dir = sshuretest.TempDir(r.b)
	r.must(os.Chmod(dir, 0o777))
	return dir, dir + "/copy"
}

// The content is random, so that compression would gain nothing.
func (r *rig) randomFile(name string, size int, random *rand.ChaCha8) {
	data := make([]byte, size)
	_, _ = random.Read(data)
	r.must(os.MkdirAll(filepath.Dir(name), 0o755))
	r.must(os.WriteFile(name, data, 0o644))
}

func BenchmarkLargeFile(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		dir, dst := r.workspace()
		src := dir + "/large"
		r.randomFile(src, 512<<20, rand.NewChaCha8([32]byte{}))
		reset := func() { r.must(os.RemoveAll(dst)) }
		same := func() { r.shell(`cmp "$1" "$2"`, src, dst) }
		r.compare(row{work: "512 MiB up", near: 1, far: 5, runs: 3, before: reset, check: same},
			contender{"sshure", func() { r.sshure("push", "h", "--", src, dst) }},
			contender{"ssh cat", func() { r.shell(`$SSH h "cat >$2" <"$1"`, src, dst) }},
			contender{"scp", func() { r.shell(`scp -F "$TUNED" "$1" "h:$2"`, src, dst) }})
		r.compare(row{work: "512 MiB down", near: 1, far: 4, runs: 3, before: reset, check: same},
			contender{"sshure", func() { r.sshure("pull", "h", "--", src, dst) }},
			contender{"ssh cat", func() { r.shell(`$SSH h "cat $1" >"$2"`, src, dst) }},
			contender{"scp", func() { r.shell(`scp -F "$TUNED" "h:$1" "$2"`, src, dst) }})
	})
}

// The tree is 5,000 files of up to 8 KiB, in 100 folders.
func BenchmarkTree(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		dir, dst := r.workspace()
		src, random := dir+"/tree", rand.NewChaCha8([32]byte{})
		for i := range 5000 {
			r.randomFile(fmt.Sprintf("%s/d%02d/file%04d", src, i%100, i), int(random.Uint64()%8192), random)
		}
		// On ext4, new files are slow where files were just deleted.
		reset := func() { r.shell(`[ ! -e "$1" ] || mv "$1" "$(mktemp -d "$1.XXXXXX")"`, dst) }
		same := func() { r.shell(`diff -r "$1" "$2"`, src, dst) }
		push := contender{"sshure", func() { r.sshure("push", "h", "--", src, dst) }}
		rsync := contender{"rsync", func() { r.shell(`rsync -a -e "$SSH" "$1/" "h:$2"`, src, dst) }}
		r.compare(row{work: "5,000 small files up", near: 2, far: 2, runs: 5, before: reset, check: same}, push,
			contender{"tar over ssh", func() { r.shell(`tar -cC "$1" . | $SSH h "mkdir $2 && tar -xC $2"`, src, dst) }}, rsync)
		r.compare(row{work: "the same tree, unchanged", near: 2.5, far: 2, runs: 5, check: same}, push, rsync)
		r.compare(row{work: "5,000 small files down", near: 2, far: 2, runs: 5, before: reset, check: same},
			contender{"sshure", func() { r.sshure("pull", "h", "--", src, dst) }},
			contender{"tar over ssh", func() { r.shell(`mkdir "$2" && $SSH h "tar -cC $1 ." | tar -xC "$2"`, src, dst) }},
			contender{"rsync", func() { r.shell(`rsync -a -e "$SSH" "h:$1/" "$2"`, src, dst) }})
	})
}

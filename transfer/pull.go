package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sshure/sshure"
)

// Pull makes the local dst a copy of the file or tree src on the host, as [Push]
// does the other way. Whatever the host sends, nothing is written outside dst,
// and no copy is setuid or setgid.
//
// The host says whether src is a tree, and then which names dst gets. So if dst is
// or holds the working folder, the home folder or the client's keys, and is not
// empty, it takes a tree only from a src that ends in a slash.
func Pull(ctx context.Context, conn *sshure.Conn, src, dst string, options Options) (Result, error) {
	if src == "" || dst == "" {
		return Result{}, errNoPath
	}
	root, err := resolveOnHost(ctx, conn, src, options)
	if err != nil {
		return Result{}, err
	}
	host, from, err := survey(ctx, conn, options, root, nil, toRead)
	if err != nil {
		return Result{}, err
	}
	defer host.close()
	if err := from.checkSource(src); err != nil {
		return Result{}, err
	}
	for name, e := range from.entries {
		if !filepath.IsLocal(name) || filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator) {
			return Result{}, fmt.Errorf("this system cannot have a file named %q", name)
		}
		e.mode &^= fs.ModeSetuid | fs.ModeSetgid
		from.entries[name] = e
	}
	base := path.Base(from.root)
	var only []string
	if !from.isDir() {
		only = []string{base}
	} else if !options.Delete {
		only = from.top()
	}
	to, err := listLocal(ctx, dst, only)
	if err != nil {
		return Result{}, err
	}
	to.ownKeys = ownKeys(conn.Client())
	if err := checkMeant(src, from, to); err != nil {
		return Result{}, err
	}
	p, err := newPlan(from, to, base, strings.HasSuffix(filepath.ToSlash(dst), "/"))
	if err != nil {
		return Result{}, err
	}
	return p.carryOut(ctx, host, options, func(ctx context.Context, p *plan) error { return pullInto(ctx, host, p) })
}

// checkMeant fails unless the caller of a pull can have meant from to be copied to to.
//
// Only the host can say whether src is a file or a tree. A file gets one name in a
// folder, but a tree gets any names that the host likes. So a host must not pass a
// tree off for the file that was meant where names carry power: where the caller
// works, lives or keeps keys.
func checkMeant(src string, from, to *tree) error {
	// "~" ends in a name that the host supplies.
	base := path.Base(src)
	spelledAsFolder := strings.HasSuffix(src, "/") || base == "." || base == ".." || src == "~"
	if spelledAsFolder && !from.isDir() {
		return fmt.Errorf("%s is not a folder", src)
	}
	if spelledAsFolder || !from.isDir() || !to.isDir() {
		return nil
	}
	home, _ := os.UserHomeDir()
	ours := append([]string{realLocal("."), realLocal(home)}, to.ownKeys...)
	if !slices.ContainsFunc(ours, func(folder string) bool { return holds(to.real, folder) }) {
		return nil
	}
	names, err := namesIn(to.root)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return !stageName.MatchString(name) }) {
		return err
	}
	return fmt.Errorf("the host says that %[1]s is a folder, and %[2]s holds your own files; to mix its contents with them, spell it %[1]s/", src, to.root)
}

// pullInto carries out a plan whose destination is local.
func pullInto(ctx context.Context, from host, p *plan) error {
	mode := fs.ModePerm
	if p.top == "." { // a private tree is private from the start
		mode = p.from.entries["."].mode.Perm() | 0o700
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(p.root), fs.ModePerm), os.MkdirAll(p.root, mode)); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	dst := localFolder{root}
	return p.apply(ctx, dst, localWidth, func(files []item) error { return from.fetch(ctx, p, files, dst) })
}

package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// closure is a chain of 128 paths of 2 MiB, cut from source, with what makes a NixOS system on top.
const closure = `{ source }:
let
  build = name: script: derivation {
    inherit name; system = builtins.currentSystem; builder = "/bin/sh"; args = [ "-ec" "PATH=/usr/bin:/bin; ${script}" ];
  };
  part = below: i: build "part-${toString i}" ''
    echo ${below} >$out; dd if=${source} bs=2M skip=$((${toString i} % 10)) count=1 iflag=fullblock status=none >>$out
  '';
in build "nixos-system" ''
  mkdir -p $out/bin; echo ${builtins.foldl' part "" (builtins.genList (i: i) 128)} >$out/bin/switch-to-configuration
''`

// useNix gives the binary and the library a store in the home, whose builds can read readable.
func (r *rig) useNix(readable string) {
	for name, value := range map[string]string{
		"NIX_REMOTE": "local?root=" + r.home.Dir + "/nix", "NIX_CONF_DIR": r.home.Dir,
		"NIX_LIBEXEC_DIR": sshuretest.Tools() + "/debian/usr/libexec", "PATH": os.Getenv("PATH") + ":" + filepath.Join(sshuretest.Tools(), "bin"),
	} {
		r.home.Setenv(name, value)
		r.b.Setenv(name, value)
	}
	r.home.WriteFile("nix.conf", "substituters =\nbuild-users-group =\nsandbox-paths = /bin /usr /lib /lib64? "+readable+"\n")
	r.sshd.WriteFile("/etc/nix/nix.conf", "build-users-group =\ngc-reserved-space = 0\n", 0o644)
}

func BenchmarkNixOS(b *testing.B) {
	config := sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{sshuretest.NewKey(b, sshuretest.Ed25519)}}}}
	onBothLinks(b, config, func(r *rig) {
		program := testbin.Path(r.b)
		r.useNix(program)
		r.home.Setenv("NIX_SSHOPTS", "-F "+r.tuned)
		expression := r.home.WriteFile("closure.nix", closure)

		var system string
		peer := contender{"nix-copy-closure", func() { r.shell(`nix-copy-closure --to h "$1"`, system) }}
		arrived := func() { r.sshd.Run(`nix-store --verify-path $(nix-store -qR "$1")`, system) }
		for _, source := range []struct{ work, path string }{{"noise", "/dev/urandom"}, {"programs", program}} {
			system = strings.TrimSpace(r.shell(`nix-build --no-out-link --argstr source "$2" "$1"`, expression, source.path))
			r.compare(row{work: "a 256 MiB closure of " + source.work, near: 1, far: 2, runs: 3, before: func() { r.sshd.Run("rm -rf /nix") }, check: arrived},
				contender{"sshure", func() { r.sshure("nixos deploy", "h", "--system", system, "--copy-only") }}, peer)
		}

		r.sshd.Run(`nix-env -p /nix/var/nix/profiles/system --set "$1"; ln -s "$1" /run/current-system`, system)
		r.sshure("adopt", "h")
		r.compare(row{work: "a deploy with nothing to do", near: 1, far: 2},
			contender{"sshure", func() { r.sshure("nixos deploy", "h", "--system", system) }}, peer)
	})
}

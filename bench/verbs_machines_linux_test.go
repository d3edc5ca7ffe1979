package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/nixos"
	"github.com/sshure/sshure/sshuretest"
)

// machines are hosts with a root, a name and a Nix store each: see testdata/machines.sh.
type machines struct {
	*rig
	names []string
	hosts []sshure.Host
	// start makes them, once a verb needs them.
	start    func()
	versions int
}

func newMachines(r *rig, n int) *machines {
	m := &machines{rig: r, names: logins("node", n), hosts: sshure.Hosts(logins("node", n)...)}
	m.start = sync.OnceFunc(func() {
		r.useNix("")
		// There are generations for two rollbacks.
		for range 3 {
			system := m.build()
			install := r.sshd.Command("sh", "-ec", `nix-store --import; nix-env -p /nix/var/nix/profiles/system --set $0; ln -sfn $0 /run/current-system`, system)
			install.Stdin = strings.NewReader(r.shell(`nix-store --export $(nix-store -qR "$1")`, system))
			r.output(install)
		}
		r.sshd.Run(r.read("testdata/machines.sh"), strconv.Itoa(n), r.sshd.Key.Authorized())
	})
	return m
}

func (r *rig) read(path string) string {
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

// build returns a new version of the system, which ./result then links to.
func (m *machines) build() string {
	m.versions++
	return strings.TrimSpace(m.shell(`nix-build --argstr version "$1" --argstr sshdConfig "$2" -E "$3" >/dev/null; readlink result`,
		strconv.Itoa(m.versions), m.sshd.ReadFile("/etc/ssh/sshd_config"), m.read("testdata/system.nix")))
}

// expectAll checks that script, given the machines' folders as $@, prints a line for each.
func (m *machines) expectAll(line, script string) {
	m.b.Helper()
	m.expect(m.sshd.Run("cd /machines; set -- node*; "+script), strings.Repeat(line+"\n", len(m.hosts)))
}

func (m *machines) rebootVerbs() []verb {
	return []verb{{
		name: "reboot", args: m.names,
		library: onEach(m.hosts, func(ctx context.Context, conn *sshure.Conn) error {
			return access.Reboot(ctx, conn, access.RebootOptions{})
		}),
		before: func() { m.start(); m.sshd.Run(`for id in /machines/*/boot_id; do echo first >$id; done`) },
		check:  func() { m.expectAll("0", "grep -ch first */boot_id || :") },
	}}
}

func (m *machines) nixosVerbs() []verb {
	var system string
	result := filepath.Join(m.home.Dir, "result")
	// Each turn has a version to copy and hosts to adopt.
	next := func() { m.start(); m.forgetKeys(); system = m.build() }
	deploy := func(options nixos.Options) job {
		return func(ctx context.Context, client *sshure.Client) error {
			built, err := nixos.Open(ctx, result)
			if err != nil {
				return err
			}
			return onEach(m.hosts, func(ctx context.Context, conn *sshure.Conn) error {
				_, err := nixos.Deploy(ctx, conn, built, options)
				return err
			})(ctx, client)
		}
	}
	running := func() { m.expectAll(system, "readlink */run/current-system") }
	previous := func() {
		m.start()
		system = strings.TrimSpace(m.sshd.Run(`USER=node1 enter -c 'cd /nix/var/nix/profiles; readlink system-$(($(readlink system | tr -dc 0-9) - 1))-link'`))
	}
	args := slices.Concat(m.names, []string{"--system", result})
	return []verb{
		m.importVerb(),
		{name: "nixos deploy --dry-run", args: args, before: next, prints: "new paths: 3,", library: deploy(nixos.Options{DryRun: true})},
		{name: "nixos deploy", args: args, before: next, check: running, library: deploy(nixos.Options{})},
		{name: "nixos rollback", args: m.names, before: previous, check: running, library: onEach(m.hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := nixos.Rollback(ctx, conn, nixos.Options{})
			return err
		})},
	}
}

func (m *machines) importVerb() verb {
	file := filepath.Join(m.home.Dir, "export.json")
	export := func() {
		m.forgetKeys()
		resources := map[string]map[string]string{}
		for i, name := range numbered("web", len(m.hosts)) {
			resources[name] = map[string]string{"type": "none", "targetHost": testnet.Address(i, m.far), "none.sshPrivateKey": sshuretest.NewKey(m.b, sshuretest.Ed25519).PEM(m.b, "")}
		}
		text, err := json.Marshal(resources)
		m.must(err)
		m.must(os.WriteFile(file, fmt.Appendf(nil, `{"id": {"resources": %s}}`, text), 0o600))
	}
	listed := func() {
		m.expect(strconv.Itoa(strings.Count(m.sshure("keys", "--json"), "\n")), strconv.Itoa(len(m.hosts)))
	}
	return verb{name: "nixos import", args: []string{file}, before: export, check: listed, library: func(ctx context.Context, client *sshure.Client) error {
		found, err := nixos.ReadNixOps(ctx, file)
		for i := 0; i < len(found) && err == nil; i++ {
			err = nixos.Import(ctx, client, found[i])
		}
		return err
	}}
}

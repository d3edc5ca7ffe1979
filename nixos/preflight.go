package nixos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/sshd"
)

// ErrShutOut marks a system that was not activated because, going by its files,
// no credential of ours would get in afterwards.
var ErrShutOut = errors.New("the new system would shut us out")

// errUnadopted says, in a rehearsal, that the deploy would rest on adopting the host.
var errUnadopted = errors.New("the host is not adopted")

// declaredKeys is the folder that each activation fills.
const declaredKeys = "/etc/ssh/authorized_keys.d/"

// A refusal is an [ErrShutOut], with the lines of Nix that cure it.
func refusal(cause sshure.Cause, why, fix string) error {
	diagnosis := sshure.Diagnosis{Cause: cause, Certain: true, Message: ErrShutOut.Error() + ": " + why, Fix: fix}
	return &sshure.NeedError{Diagnosis: diagnosis, Err: ErrShutOut}
}

// preflight reads the new system's sshd settings and key files. What it cannot
// judge it leaves to the guard.
func (d *deploy) preflight(ctx context.Context) error {
	server, err := sshd.Inspect(ctx, d.host.Conn, sshd.Query{Sudo: d.Sudo})
	if err != nil || !server.OpenSSH || len(server.Accounts) == 0 {
		return err
	}
	account := server.Accounts[0]
	config, err := d.futureConfig(ctx, server.Config)
	if err != nil {
		return err
	}
	login := server.Login(account)
	if err := d.checkPort(server.Settings(account), config.Settings(login), login.LocalPort); err != nil {
		return err
	}
	login.LocalPort = cmp.Or(d.NewPort, login.LocalPort)
	settings := config.Settings(login)

	files, err := d.future(ctx, append(settings.KeyFiles(), settings.List("TrustedUserCAKeys")...))
	if err != nil {
		return err
	}
	var trusted authkeys.File
	for _, text := range files {
		trusted = append(trusted, text+"\n"...)
	}
	keys, err := d.ourKeys(ctx)
	if err != nil {
		return err
	}
	err = judge(settings, account, trusted, keys, d.host.Info().Credential.Key == nil)
	if !errors.Is(err, sshure.KeyNotAuthorized) || !d.isRehearsal() || d.NoAdopt {
		return err
	}
	adoptable := slices.DeleteFunc(slices.Clone(server.Settings(account).KeyFiles()), func(file string) bool {
		return strings.HasPrefix(file, declaredKeys) || !slices.Contains(settings.KeyFiles(), file)
	})
	if lasting, failed := d.host.call(ctx, nil, append([]string{"lasting"}, adoptable...)...); failed != nil || lasting == "" {
		return cmp.Or(failed, err)
	}
	return errUnadopted
}

// futureConfig returns sshd's configuration as it will be. A system without one
// may have another server, which only the guard can tell.
func (d *deploy) futureConfig(ctx context.Context, present sshd.Config) (sshd.Config, error) {
	config := sshd.Config{Main: present.Main, Options: present.Options, Files: map[string]string{present.Main: present.Files[present.Main]}}
	asked := []string{}
	for wanted := append(present.Includes(), present.Main); len(wanted) > 0 && len(asked) < 1000; {
		files, err := d.future(ctx, wanted)
		if err != nil {
			return config, err
		}
		if _, kept := files[present.Main]; !kept && len(asked) == 0 && d.Action == Boot {
			if declared, err := d.host.call(ctx, nil, "declared", present.Main); err != nil || declared != "" {
				return config, cmp.Or(err, refusal(sshure.ConnectionRefused, "it drops "+present.Main, "services.openssh.enable = true;"))
			}
		}
		maps.Copy(config.Files, files)
		asked = append(asked, wanted...)
		wanted = slices.DeleteFunc(config.Includes(), func(pattern string) bool { return slices.Contains(asked, pattern) })
	}
	return config, nil
}

// future returns the files that match patterns once the new system is active.
func (d *deploy) future(ctx context.Context, patterns []string) (map[string]string, error) {
	out, err := d.host.call(ctx, nil, append([]string{"future", d.Path}, patterns...)...)
	files := map[string]string{}
	for pair := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		if len(pair) == 2 {
			files[pair[0]] = pair[1]
		}
	}
	if err != nil || d.uncopied == nil {
		return files, err
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "/etc/") {
			pattern = d.Path + pattern
		}
		own, err := d.uncopied.read(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for name, text := range own {
			files[strings.TrimPrefix(name, d.Path)] = text
		}
	}
	return files, nil
}

// checkPort refuses a move of sshd that the caller has not announced, but for
// one back to the port in the user's own configuration.
func (d *deploy) checkPort(present, future *sshd.Settings, now int) error {
	ports := listenPorts(future)
	// A socket unit or a port forward makes the settings beside the point.
	if !slices.Contains(listenPorts(present), now) || slices.Contains(ports, now) || d.NewPort != 0 {
		return nil
	}
	if configured := d.host.Target().Ref.Port; d.Action != Boot && d.host.Info().Route.Port == now && slices.Contains(ports, configured) {
		d.NewPort = configured
		return nil
	}
	return refusal(sshure.ConnectionRefused, fmt.Sprintf("its sshd does not listen on port %d", now),
		fmt.Sprintf("give --new-port %d, or add: services.openssh.ports = [ %d ];", ports[0], now))
}

func listenPorts(settings *sshd.Settings) []int {
	var ports []int
	add := func(text string) {
		n, _ := strconv.Atoi(text)
		ports = append(ports, n)
	}
	addresses := settings.List("ListenAddress")
	usesPort := len(addresses) == 0
	for _, address := range addresses {
		if _, port, err := net.SplitHostPort(address); err == nil {
			add(port)
		} else {
			usesPort = true
		}
	}
	if usesPort {
		for _, port := range settings.List("Port") {
			add(port)
		}
	}
	if len(ports) == 0 {
		return []int{22}
	}
	return ports
}

// ourKeys returns the keys that a new login would offer, the best to declare first.
func (d *deploy) ourKeys(ctx context.Context) ([]ssh.PublicKey, error) {
	record, err := d.record(ctx)
	if err != nil {
		return nil, err
	}
	// Adopting may have added one since this login.
	var keys []ssh.PublicKey
	for _, key := range record.Live() {
		keys = append(keys, key.Public.SSH())
	}
	if used := d.host.Info().Credential.Key; used != nil {
		keys = append(keys, used)
	}
	for _, signer := range d.host.Host().Signers {
		keys = append(keys, signer.PublicKey())
	}
	// This login stopped at the first key that worked, and the next would go on.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sources := identity.Sources{Settings: d.host.Target().Settings, Files: new(identity.Files)}
	for _, id := range sources.Rest(ctx, nil) {
		if id.Key != nil && id.Err == nil && id.Held() {
			keys = append(keys, id.Key)
		}
	}
	return keys, nil
}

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
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/sshd"
)

// ErrShutOut marks a system that was not activated because, going by its files,
// no credential of ours would get in afterwards.
var ErrShutOut = errors.New("the new system would shut us out")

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
	return judge(settings, account, trusted, keys, d.host.Info().Credential.Key == nil)
}

// futureConfig returns sshd's configuration as it will be: the present one,
// where the new system has none.
func (d *deploy) futureConfig(ctx context.Context, present sshd.Config) (sshd.Config, error) {
	config := sshd.Config{Main: present.Main, Options: present.Options, Files: map[string]string{present.Main: present.Files[present.Main]}}
	asked := []string{}
	for wanted := append(present.Includes(), present.Main); len(wanted) > 0 && len(asked) < 1000; {
		files, err := d.future(ctx, wanted)
		if err != nil {
			return config, err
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
	return files, err
}

// checkPort refuses a move of sshd that the caller has not announced, but for
// one back to the port in the user's own configuration.
func (d *deploy) checkPort(present, future *sshd.Settings, now int) error {
	ports := listenPorts(future)
	// A socket unit or a port forward makes the settings beside the point.
	if !slices.Contains(listenPorts(present), now) || slices.Contains(ports, now) || d.NewPort != 0 {
		return nil
	}
	if configured := d.host.Target().Ref.Port; d.host.Info().Route.Port == now && slices.Contains(ports, configured) {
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
	info := d.host.Info()
	for _, a := range append([]sshure.Attempt{info.Credential}, info.Attempts...) {
		if a.Key != nil && a.Outcome != sshure.Unusable && a.Outcome != sshure.NotAllowed {
			keys = append(keys, a.Key)
		}
	}
	return keys, nil
}

// judge says whether one of keys, or the password that let us in, would do so
// under settings. trusted holds the account's key files and the server's CAs.
func judge(settings *sshd.Settings, account sshd.Account, trusted authkeys.File, keys []ssh.PublicKey, byPassword bool) error {
	const option = "services.openssh.settings."
	root := settings.Get("PermitRootLogin")
	if account.UID == 0 && (root == "no" || root == "forced-commands-only") {
		return refusal(sshure.RootLoginDisabled, "it has PermitRootLogin "+root, option+`PermitRootLogin = "prohibit-password";`)
	}
	// Groups may change with the system, so only the rules on names are sure.
	switch settings.Excludes() {
	case "AllowUsers":
		return refusal(sshure.UserNotAllowed, "its AllowUsers leaves out "+account.Name, option+"AllowUsers = [ "+nixString(account.Name)+" ];")
	case "DenyUsers":
		return refusal(sshure.UserNotAllowed, "its DenyUsers has "+account.Name, "take "+account.Name+" out of "+option+"DenyUsers")
	}
	passwords := settings.Get("PasswordAuthentication") == "yes" || settings.Get("KbdInteractiveAuthentication") == "yes"
	if byPassword && passwords && (account.UID != 0 || root == "yes") {
		return nil
	}
	if settings.Get("PubkeyAuthentication") == "no" {
		return refusal(sshure.PublicKeyNotAllowed, "it has PubkeyAuthentication no", option+"PubkeyAuthentication = true;")
	}
	if settings.Get("AuthorizedKeysCommand") != "" {
		return nil
	}
	declare := "ssh-ed25519 YOUR-KEY"
	for _, key := range slices.Backward(keys) {
		if cert, ok := key.(*ssh.Certificate); ok {
			key = cert.SignatureKey
		} else {
			declare = pubkey.Text(key)
		}
		if slices.ContainsFunc(trusted.Find(key), func(e authkeys.Entry) bool { return !e.Options.Has("command") }) {
			return nil
		}
	}
	return refusal(sshure.KeyNotAuthorized, "none of our keys is in "+cmp.Or(strings.Join(settings.KeyFiles(), " or "), "a key file"),
		fmt.Sprintf("users.users.%s.openssh.authorizedKeys.keys = [ %s ];", nixName(account.Name), nixString(declare)))
}

func nixString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "${", `\${`).Replace(text) + `"`
}

func nixName(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_") == "" {
		return name
	}
	return nixString(name)
}

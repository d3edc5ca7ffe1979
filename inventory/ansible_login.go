package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// sshConnections are the values of ansible_connection that log in over SSH.
var sshConnections = []string{"", "ssh", "smart", "paramiko", "paramiko_ssh", "libssh", "network_cli", "netconf"}

// login returns the host that Ansible's ssh connection would log in to.
func (a *ansible) login(vars variables, name string, at sshconfig.Origin) *entry {
	e := &entry{host: sshure.Host{Name: name}, at: at}
	h := &e.host
	get := func(f field, names ...string) variable {
		v, err := vars.first(names...)
		if err != nil {
			e.fault(f, err)
		}
		for _, name := range names {
			if other, ok := vars[varOtherCase+name]; ok && !a.warned[other.at] {
				a.warned[other.at] = true
				a.inv.warn(errorAt(other.at, "a variable is left out, as Ansible leaves it: write %s in lower case", name))
			}
		}
		return v
	}
	if v := get(fieldOther, "ansible_connection"); !slices.Contains(sshConnections, v.text[strings.LastIndex(v.text, ".")+1:]) {
		e.notSSH = errorAt(v.at, "%s is left out: its ansible_connection is %q, not ssh", name, v.text)
	}

	address := get(fieldAddress, "ansible_ssh_host", "ansible_host")
	h.Alias = address.text
	if _, err := sshconfig.ParseTarget(cmp.Or(h.Alias, name)); err != nil && address.unusable == "" {
		e.fault(fieldAddress, errorAt(cmp.Or(address.at, at), "%v", err))
	}
	user := get(fieldUser, "ansible_ssh_user", "ansible_user")
	if h.User = user.text; strings.Contains(h.User, " #") {
		e.fault(fieldUser, errorAt(user.at, "ansible_user is %q: Ansible takes a comment there for part of the value", h.User))
	}
	if v := get(fieldPort, "ansible_ssh_port", "ansible_port"); v.text != "" {
		var err error
		if h.Port, err = parsePort(v.text); err != nil {
			e.fault(fieldPort, errorAt(v.at, "ansible_port: %v", err))
		}
	}
	if v := get(fieldKey, "ansible_ssh_private_key_file", "ansible_private_key_file"); v.text != "" {
		h.IdentityFiles = []string{localPath("", v.text)}
	}
	if v := get(fieldKey, "ansible_ssh_private_key", "ansible_private_key"); v.text != "" {
		passphrase := get(fieldKey, "ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase")
		if signer, err := a.inlineKey(v.text, passphrase.text); err != nil {
			e.fault(fieldKey, errorAt(v.at, "ansible_private_key: %v", err))
		} else {
			h.Signers, h.IdentityFiles = []ssh.Signer{signer}, nil
		}
	}
	if v := get(fieldKey, "ansible_ssh_pkcs11_provider"); v.text != "" {
		// Ansible's password is then the token's PIN, which no host may see.
		h.Options = []string{sshconfig.Option(sshconfig.PKCS11Provider, v.text)}
	} else if v := get(fieldPassword, "ansible_ssh_password", "ansible_ssh_pass", "ansible_password"); v.text != "" {
		h.Password = sshure.Password(v.text)
	}
	// Most work needs no sudo, so this value may be unusable until it is asked for.
	if v, err := vars.first("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"); v.text != "" || err != nil {
		h.SudoPassword = func(context.Context) (string, error) { return v.text, err }
	}

	// Ansible puts ssh_args in front of the settings above and the other two
	// behind them, and ssh keeps the first value it is given.
	for _, args := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		v := get(fieldOther, args)
		if err := applySSHArgs(h, v.text, args == "ansible_ssh_args"); err != nil {
			e.fault(fieldOther, errorAt(v.at, "%s: %v", args, err))
		}
	}
	if v, encrypted := vars[varVault]; encrypted {
		e.fault(fieldOther, vaultError(v.at, a.sources...))
	}
	return e
}

// inlineKey parses a key once for all the hosts that share it, since a
// passphrase is slow by design.
func (a *ansible) inlineKey(text, passphrase string) (ssh.Signer, error) {
	id := [2]string{text, passphrase}
	if a.keys[id] == nil {
		a.keys[id] = sync.OnceValues(func() (ssh.Signer, error) {
			signer, err := ssh.ParsePrivateKey([]byte(text))
			if err != nil && passphrase != "" {
				return ssh.ParsePrivateKeyWithPassphrase([]byte(text), []byte(passphrase))
			}
			return signer, err
		})
	}
	return a.keys[id]()
}

var (
	// sshValueFlags are ssh's flags that stand for an option with a value.
	sshValueFlags = map[byte]sshconfig.Keyword{
		'J': sshconfig.ProxyJump, 'l': sshconfig.User, 'p': sshconfig.Port, 'c': sshconfig.Ciphers,
		'm': sshconfig.MACs, 'b': sshconfig.BindAddress, 'I': sshconfig.PKCS11Provider,
	}
	// sshSwitches are ssh's flags without a value. Most do not bear on a login.
	sshSwitches = map[byte]string{
		'4': "AddressFamily inet", '6': "AddressFamily inet6", 'A': "ForwardAgent yes", 'a': "ForwardAgent no",
		'K': "GSSAPIAuthentication yes", 'C': "", 'k': "", 'q': "", 'T': "", 't': "", 'v': "", 'X': "", 'x': "", 'Y': "",
	}
)

// applySSHArgs adds arguments meant for ssh to h. If they come first, a user or
// port among them replaces the host's.
func applySSHArgs(h *sshure.Host, text string, first bool) error {
	words, err := splitWords(text, false)
	for ; len(words) > 0; words = words[1:] {
		word := words[0]
		if len(word) < 2 || word[0] != '-' {
			return fmt.Errorf("%q is not a flag of ssh", word)
		}
		for word = word[1:]; word != ""; word = word[1:] {
			option, ok := sshSwitches[word[0]]
			if !ok {
				break
			}
			if option != "" {
				h.Options = append(h.Options, option)
			}
		}
		if word == "" {
			continue
		}
		flag, value := word[0], word[1:]
		if value == "" && len(words) > 1 {
			words = words[1:]
			value = words[0]
		}
		switch {
		case sshValueFlags[flag] == "" && !strings.ContainsRune("iFo", rune(flag)):
			return fmt.Errorf("sshure does not take ssh's flag -%c here", flag)
		case value == "":
			return fmt.Errorf("-%c needs a value", flag)
		case flag == 'i':
			h.IdentityFiles = append(h.IdentityFiles, localPath("", value))
		case flag == 'F' && value == "none":
			h.ConfigFile = value
		case flag == 'F':
			h.ConfigFile = localPath("", value)
		case flag == 'o':
			addOption(h, value, first)
		default:
			addOption(h, string(sshValueFlags[flag])+" "+value, first)
		}
	}
	return err
}

func addOption(h *sshure.Host, line string, first bool) {
	h.Options = append(h.Options, line)
	keyword, _, _ := strings.Cut(strings.ReplaceAll(line, "=", " "), " ")
	if first && strings.EqualFold(keyword, "User") {
		h.User = ""
	}
	if first && strings.EqualFold(keyword, "Port") {
		h.Port = 0
	}
}

package nixos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/sshd"
)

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
		if cert := pubkey.Certificate(key); cert != nil {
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

package hostkey

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

const (
	proveRequest = "hostkeys-prove-00@openssh.com"
	// maxHostKeys bounds what one server can add to known_hosts.
	maxHostKeys = 64
)

// provesWithSHA1 matches servers whose proof of an RSA key does not count.
// Asking them would waste a signature at every login.
var provesWithSHA1 = regexp.MustCompile(`^SSH-2\.0-OpenSSH_([67]\.|8\.[0-8])`)

// Update serves UpdateHostKeys. payload is that of the server's
// hostkeys-00@openssh.com request, which lists all its keys. New keys are
// recorded once the server proves that it holds them, and keys that it no
// longer has, or that HostKeyAlgorithms rules out, are removed.
// When the files are up to date nothing is sent.
//
// UpdateHostKeys=ask counts as no, as it does when ssh runs a command.
func (c *Check) Update(conn ssh.Conn, payload []byte) error {
	c.mu.Lock()
	allowed, address := c.update, c.address
	c.update = false
	c.mu.Unlock()
	if !allowed || c.settings.Get(sshconfig.UpdateHostKeys) != "yes" {
		return nil
	}
	blobs, err := splitStrings(payload)
	if err != nil {
		return err
	}
	var announced []ssh.PublicKey
	for _, blob := range blobs {
		if key, err := pubkey.Parse(blob); err == nil && !pubkey.IsCertificate(key) && c.allows(key) && !contains(announced, key) {
			announced = append(announced, key)
		}
	}
	keep, fresh, needed := c.plan(announced, address, provesWithSHA1.Match(conn.ServerVersion()))
	if !needed || len(announced) == 0 || !writable(c.paths(sshconfig.UserKnownHostsFile)[0]) {
		return nil
	}
	proven, err := prove(conn, fresh)
	if err != nil {
		return err
	}
	keys := append(keep, proven...)
	if len(keys) == 0 {
		return nil
	}
	if err := c.writeAll(c.name, keys, true); err != nil || address == "" {
		return err
	}
	return c.writeAll(address, keys, true)
}

// plan sorts the server's keys into those on file and those to prove. No
// update is needed if nothing differs, or if the lines are not of the simple
// kind that ssh writes, or if other names share their keys.
func (c *Check) plan(keys []ssh.PublicKey, address string, sha1Only bool) (keep, fresh []ssh.PublicKey, needed bool) {
	files, unread := c.files(sshconfig.UserKnownHostsFile)
	own := map[string]bool{}
	var stale []ssh.PublicKey
	for _, file := range files {
		for _, e := range file.Lookup(c.name) {
			if e.Marker != knownhosts.Plain || strings.ContainsAny(e.Hosts, "*?") || strings.Count(e.Hosts, ",") > 1 {
				return nil, nil, false
			}
			own[e.Where()] = true
			if !contains(keys, e.Key) {
				stale = append(stale, e.Key)
			} else if !contains(keep, e.Key) {
				keep = append(keep, e.Key)
			}
		}
		if address != "" {
			for _, e := range file.Lookup(address) {
				own[e.Where()] = true
			}
		}
	}
	fresh = slices.DeleteFunc(slices.Clone(keys), func(key ssh.PublicKey) bool {
		unprovable := sha1Only && key.Type() == ssh.KeyAlgoRSA || pubkey.Foreign(key) && key.Type() != pubkey.DSA
		return unprovable || contains(keep, key)
	})
	if len(unread) > 0 || len(fresh)+len(stale) == 0 {
		return nil, nil, false
	}
	for _, file := range files {
		for _, key := range slices.Concat(keys, stale) {
			if slices.ContainsFunc(file.Holding(key), func(e knownhosts.Entry) bool { return !own[e.Where()] }) {
				return nil, nil, false
			}
		}
	}
	return keep, fresh, true
}

// writable spares a proof at every login where its result could never be saved.
func writable(path string) bool {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	return err == nil && f.Close() == nil
}

// prove has the server sign this session with each of keys. It leaves out an
// RSA key that signs with SHA-1.
func prove(conn ssh.Conn, keys []ssh.PublicKey) ([]ssh.PublicKey, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var request []byte
	for _, key := range keys {
		request = append(request, ssh.Marshal(struct{ Key []byte }{key.Marshal()})...)
	}
	ok, reply, err := conn.SendRequest(proveRequest, true, request)
	if err != nil {
		return nil, err
	}
	signatures, err := splitStrings(reply)
	if !ok || err != nil || len(signatures) != len(keys) {
		return nil, errors.New("the server did not prove its new host keys")
	}
	var proven []ssh.PublicKey
	for i, key := range keys {
		var signature ssh.Signature
		signed := ssh.Marshal(struct {
			Request      string
			Session, Key []byte
		}{proveRequest, conn.SessionID(), key.Marshal()})
		if ssh.Unmarshal(signatures[i], &signature) != nil || key.Verify(signed, &signature) != nil {
			return nil, fmt.Errorf("the server's proof of its host key %s is false", Describe(key))
		}
		if signature.Format != ssh.KeyAlgoRSA {
			proven = append(proven, key)
		}
	}
	return proven, nil
}

func splitStrings(data []byte) ([][]byte, error) {
	var items [][]byte
	for len(data) > 0 {
		var next struct {
			Item []byte
			Rest []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(data, &next) != nil {
			return nil, errors.New("the server's list of host keys is malformed")
		} else if len(items) == maxHostKeys {
			return nil, fmt.Errorf("the server lists more than the limit of %d host keys", maxHostKeys)
		}
		items, data = append(items, next.Item), next.Rest
	}
	return items, nil
}

func contains(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return pubkey.Same(k, key) })
}

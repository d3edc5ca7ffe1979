package authkeys

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/textfile"
)

const maxKeyList = 16 << 20

// ReadKeys reads a local file that names keys: a .pub file, or any number of
// lines as in authorized_keys. A private key stands for its public half. Unlike
// sshd it refuses a line that it cannot read, since a key that was passed over
// would be neither installed nor revoked.
func ReadKeys(path string) ([]Entry, error) {
	text, err := textfile.Read(path, maxKeyList)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(string(text)), "-----BEGIN ") {
		key, err := publicHalf(text)
		if err != nil {
			return nil, fmt.Errorf("%s:1: %w; give the public key, as ssh-keygen -y prints it", path, err)
		}
		return []Entry{{Line: 1, Key: key}}, nil
	}
	var entries []Entry
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		entry, ok := parseLine(line)
		if !ok {
			return nil, fmt.Errorf("%s:%d: not a public key in OpenSSH's form (ssh-keygen -i converts others)", path, i+1)
		}
		entry.Line = i + 1
		entries = append(entries, entry)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: holds no key", path)
	}
	return entries, nil
}

func publicHalf(private []byte) (ssh.PublicKey, error) {
	signer, err := ssh.ParsePrivateKey(private)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return locked.PublicKey, nil
	}
	if err != nil {
		return nil, err
	}
	return signer.PublicKey(), nil
}

package identity

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/filecache"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/textfile"
)

const maxKeyFile = 1 << 20

// Files remembers parsed key files, so that a fleet reads each one once and
// asks for its passphrase once. It sees changes on disk. The zero value is ready.
type Files struct{ cache filecache.Cache[*keyFile] }

// A keyFile is a private key, a public key or a certificate on disk.
type keyFile struct {
	path   string
	info   fs.FileInfo
	public ssh.PublicKey
	// err says why the file cannot sign. It is nil for an encrypted key.
	err     error
	decrypt func(passphrase []byte) (crypto.PrivateKey, error)

	// turn holds a token while a login unlocks the key.
	turn     chan struct{}
	private  crypto.PrivateKey
	signer   ssh.Signer
	declined error
}

func (f *Files) load(path string) *keyFile {
	file, _ := f.cache.Get(path, func(path string) (*keyFile, error) {
		info, err := os.Stat(path)
		if err != nil {
			return &keyFile{path: path, err: errors.Unwrap(err)}, err
		}
		file := &keyFile{path: path, info: info, turn: make(chan struct{}, 1)}
		file.err = file.read()
		return file, nil
	})
	return file
}

func (k *keyFile) read() error {
	data, err := textfile.Read(k.path, maxKeyFile)
	if err != nil {
		return err
	}
	if !bytes.Contains(data, []byte("-----BEGIN ")) {
		if k.public = pubkey.ParseText(string(data)); k.public != nil {
			return ErrNoPrivateKey
		}
	}
	if err := k.parse(data); err != nil {
		return err
	}
	if exposed(k.info) {
		return ErrExposed
	}
	return nil
}

// A Passphrase gets the passphrase for the key at path and passes it to try,
// again for as long as try reports it wrong and the user is willing.
type Passphrase func(ctx context.Context, path string, try func(passphrase string) (right bool)) error

// unlock returns the file's signer. Logins that need it while the user types
// wait for that one answer.
func (k *keyFile) unlock(ctx context.Context, s *Sources) (ssh.Signer, error) {
	if k.err != nil || k.decrypt == nil {
		return k.signer, k.err
	}
	defer s.Pause()()
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	switch {
	case k.signer != nil || k.declined != nil:
		return k.signer, k.declined
	case s.Passphrase == nil:
		return nil, ErrPassphrase
	}
	failure := ErrPassphrase
	err := s.Passphrase(ctx, k.path, func(passphrase string) bool {
		var private crypto.PrivateKey
		if private, failure = k.decrypt([]byte(passphrase)); failure == nil {
			failure = k.hold(private)
		}
		return !errors.Is(failure, ErrPassphrase)
	})
	if err == nil {
		k.declined = failure
	}
	return k.signer, failure
}

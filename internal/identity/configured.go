package identity

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

func (s *Sources) certificateFiles() []*Identity {
	var ids []*Identity
	for _, value := range s.Settings.Values(sshconfig.CertificateFile) {
		file := s.withPub(value.Text)
		id := &Identity{Kind: File, Name: value.Text, Origin: origin(value.Origin), Key: file.public}
		if !pubkey.IsCertificate(file.public) {
			id.Key, id.Err = nil, errors.New("it is not a certificate")
			if file.info == nil {
				id.Err = file.err
			}
		}
		ids = append(ids, id)
	}
	return ids
}

func (s *Sources) identityFiles() []*Identity {
	var ids []*Identity
	for _, value := range s.Settings.Values(sshconfig.IdentityFile) {
		path, from := value.Text, origin(value.Origin)
		if path == os.DevNull || strings.EqualFold(path, "none") {
			continue
		}
		if strings.HasPrefix(path, sshconfig.TokenScheme) {
			// The rest of the URI may hold the PIN.
			ids = append(ids, &Identity{Kind: File, Name: "a PKCS#11 URI", Origin: from, Err: ErrForeign})
			continue
		}
		file, pub := s.Files.load(path), s.Files.load(path+".pub").public
		id := s.fromFile(file, from)
		if file.public == nil {
			id.Key = pub
		}
		if id.Key == nil {
			id.Err = file.err
		}
		if from != "" || !errors.Is(id.Err, fs.ErrNotExist) {
			ids = append(ids, id)
		}
		if pub != nil && !pubkey.Same(pub, id.Key) {
			// ssh goes by the .pub file even when it is another key's.
			ids = append(ids, &Identity{Kind: File, Name: path + ".pub", Origin: from, Key: pub})
		}
		if pubkey.IsCertificate(id.Key) && strings.HasSuffix(path, "-cert.pub") {
			// A certificate named as an identity may still have its key beside it.
			id.holders = s.fromFile(s.Files.load(strings.TrimSuffix(path, "-cert.pub")), from).holders
		}
		if len(s.Settings.Values(sshconfig.CertificateFile)) == 0 {
			if beside := s.withPub(path + "-cert"); pubkey.IsCertificate(beside.public) {
				ids = append(ids, &Identity{Kind: File, Name: beside.path, Origin: from, Key: beside.public})
			}
		}
	}
	return ids
}

// withPub loads path, or else path.pub, as ssh does for public keys.
func (s *Sources) withPub(path string) *keyFile {
	file := s.Files.load(path)
	if file.public == nil {
		if pub := s.Files.load(path + ".pub"); pub.public != nil {
			return pub
		}
	}
	return file
}

func (s *Sources) fromFile(file *keyFile, origin string) *Identity {
	sign := func(ctx context.Context, data []byte, algorithm string) (*ssh.Signature, error) {
		signer, err := file.unlock(ctx, s)
		if err != nil {
			return nil, err
		}
		s.addToAgent(ctx, file)
		return signWith(signer, data, algorithm)
	}
	return &Identity{Kind: File, Name: file.path, Origin: origin, Key: file.public, file: file, holders: []holder{sign}}
}

// Reveal unlocks a key that hides its public half, and sets Key or Err.
func (s *Sources) Reveal(ctx context.Context, id *Identity) {
	if id.Key != nil || id.Err != nil {
		return
	}
	var signer ssh.Signer
	if signer, id.Err = id.file.unlock(ctx, s); id.Err == nil {
		id.Key = signer.PublicKey()
	}
}

func origin(o sshconfig.Origin) string {
	if o == (sshconfig.Origin{}) {
		return ""
	}
	return o.String()
}

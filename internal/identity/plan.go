package identity

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshconfig"
)

// Sources are the places where one login finds its keys.
type Sources struct {
	Settings *sshconfig.Settings
	Files    *Files
	// Ours are the managed keys and those in memory, likeliest first.
	Ours []*Identity
	// Passphrase is nil where nobody can be asked.
	Passphrase Passphrase
	// Pause stops the login's clock while a key is unlocked.
	Pause func() (resume func())
}

// First returns the keys that come before ssh's own. They need neither the
// agent nor the disk, so a login that one of them opens touches neither.
func (s *Sources) First() []*Identity {
	return slices.DeleteFunc(slices.Clone(s.Ours), func(id *Identity) bool { return id.Archived })
}

// Rest returns the other keys in ssh's order, and archived ones last:
// certificate files, agent keys that the configuration names, other agent keys,
// and key files. The agent's connection ends with ctx. An agent that cannot be
// reached is returned as an identity with an error.
func (s *Sources) Rest(ctx context.Context, b *Binding) []*Identity {
	var inAgent, named, unnamed []*Identity
	if path := AgentPath(s.Settings); path != "" {
		var err error
		if inAgent, err = agentIdentities(ctx, path, b); err != nil && path != defaultAgent {
			named = append(named, &Identity{Kind: Agent, Name: path, Origin: origin(s.Settings.Origin(sshconfig.IdentityAgent)), Err: err})
		}
	}
	certs, files := s.certificateFiles(), s.identityFiles()
	for _, id := range inAgent {
		i := slices.IndexFunc(files, func(file *Identity) bool { return Same(file.Key, id.Key) })
		if i >= 0 {
			named = append(named, files[i])
		} else if !s.Settings.Bool(sshconfig.IdentitiesOnly) {
			unnamed = append(unnamed, id)
		}
	}

	plan := slices.Concat(certs, named, unnamed, files)
	everywhere := slices.Concat(s.Ours, inAgent, files)
	var out []*Identity
	for _, id := range append(plan, s.Ours...) {
		same := func(other *Identity) bool { return other == id || Same(other.Key, id.Key) }
		if i := slices.IndexFunc(s.Ours, same); i >= 0 {
			if id = s.Ours[i]; !id.Archived {
				continue
			}
		}
		if !slices.ContainsFunc(out, same) {
			out = append(out, complete(id, everywhere))
		}
	}
	return out
}

// complete returns id with every copy of its private key. Copies held as a plain
// key come first, since old agents sign for a certificate with SHA-1.
func complete(id *Identity, everywhere []*Identity) *Identity {
	if id.Key == nil {
		return id
	}
	whole := *id
	whole.holders = nil
	for _, other := range everywhere {
		if Same(other.Key, Plain(id.Key)) {
			whole.holders = append(whole.holders, other.holders...)
		}
	}
	for _, other := range everywhere {
		certified := IsCertificate(id.Key) && Same(other.Key, id.Key)
		// A key that hides its public half is matched to its certificate by name.
		byName := other.Key == nil && other.Err == nil && strings.TrimSuffix(strings.TrimSuffix(id.Name, ".pub"), "-cert") == other.Name
		if certified || byName {
			whole.holders = append(whole.holders, other.holders...)
		}
	}
	return &whole
}

func (s *Sources) certificateFiles() []*Identity {
	var ids []*Identity
	for _, value := range s.Settings.Values(sshconfig.CertificateFile) {
		file := s.withPub(value.Text)
		id := &Identity{Kind: File, Name: value.Text, Origin: origin(value.Origin), Key: file.public}
		if !IsCertificate(file.public) {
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
		if pub != nil && !Same(pub, id.Key) {
			// ssh goes by the .pub file even when it is another key's.
			ids = append(ids, &Identity{Kind: File, Name: path + ".pub", Origin: from, Key: pub})
		}
		if IsCertificate(id.Key) && strings.HasSuffix(path, "-cert.pub") {
			// A certificate named as an identity may still have its key beside it.
			id.holders = s.fromFile(s.Files.load(strings.TrimSuffix(path, "-cert.pub")), from).holders
		}
		if len(s.Settings.Values(sshconfig.CertificateFile)) == 0 {
			beside := s.withPub(path + "-cert")
			if cert, ok := beside.public.(*ssh.Certificate); ok {
				ids = append(ids, &Identity{Kind: File, Name: beside.path, Origin: from, Key: cert})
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

package knownhosts

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // a KRL may name keys by their SHA-1 hash
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/textfile"
)

// The layout of a key revocation list is in OpenSSH's PROTOCOL.krl.
const (
	krlMagic = "SSHKRL\n\x00"

	sectionCertificates = 1
	sectionKeys         = 2
	sectionSHA1         = 3
	sectionSignature    = 4
	sectionSHA256       = 5
	sectionExtension    = 255

	certSerials   = 0x20
	certRange     = 0x21
	certBitmap    = 0x22
	certKeyIDs    = 0x23
	certExtension = 0x39
)

// Revocations is a set of revoked keys and certificates.
type Revocations struct {
	keys  map[string]bool // wire forms and their hashes
	certs []revokedCerts
}

type revokedCerts struct {
	authority []byte // empty for any
	keyIDs    map[string]bool
	serials   []serialRange
}

// A serialRange with a bitmap holds only the serials whose bit is set.
type serialRange struct {
	first, last uint64
	bitmap      *big.Int
}

// ReadRevocations reads a binary key revocation list as ssh-keygen -k writes
// it, or a text file with one public key a line. A missing or damaged file is
// an error, since nobody can tell what it was meant to revoke.
func ReadRevocations(path string) (*Revocations, error) {
	data, err := textfile.Read(path, MaxSize) // which leaves a binary list as it is
	if err != nil {
		return nil, err
	}
	return ParseRevocations(path, data)
}

// ParseRevocations is like [ReadRevocations] for the content of the file at path.
func ParseRevocations(path string, data []byte) (*Revocations, error) {
	r := &Revocations{keys: map[string]bool{}}
	if body, ok := bytes.CutPrefix(data, []byte(krlMagic)); ok {
		if !r.readKRL(body) {
			return nil, fmt.Errorf("%s: damaged or unsupported key revocation list", path)
		}
		return r, nil
	}
	number := 0
	for text := range bytes.Lines(data) {
		number++
		if err := checkLineEnds(path, number, string(text)); err != nil {
			return nil, err
		}
		keyType, rest := field(string(text))
		if keyType == "" || keyType[0] == '#' {
			continue
		}
		blob, _ := field(rest)
		key := parseKey(keyType, blob)
		if key == nil {
			return nil, fmt.Errorf("%s:%d: not a public key", path, number)
		}
		r.keys[string(pubkey.Plain(key).Marshal())] = true
	}
	return r, nil
}

// Contains reports whether key is revoked. A certificate also is if its key
// or its authority is.
func (r *Revocations) Contains(key ssh.PublicKey) bool {
	blob := pubkey.Plain(key).Marshal()
	short, long := sha1.Sum(blob), sha256.Sum256(blob) //nolint:gosec // as above
	if r.keys[string(blob)] || r.keys[string(short[:])] || r.keys[string(long[:])] {
		return true
	}
	cert := pubkey.Certificate(key)
	return cert != nil && (r.Contains(cert.SignatureKey) || slices.ContainsFunc(r.certs, func(c revokedCerts) bool { return c.contains(cert) }))
}

func (c revokedCerts) contains(cert *ssh.Certificate) bool {
	if len(c.authority) > 0 && !bytes.Equal(c.authority, cert.SignatureKey.Marshal()) {
		return false
	}
	// Serial 0 means that the authority gave none.
	return c.keyIDs[cert.KeyId] || cert.Serial != 0 && slices.ContainsFunc(c.serials, func(s serialRange) bool {
		return s.first <= cert.Serial && cert.Serial <= s.last && (s.bitmap == nil || s.bitmap.Bit(int(cert.Serial-s.first)) == 1) //nolint:gosec // within the bitmap's length
	})
}

func (r *Revocations) readKRL(in cryptobyte.String) bool {
	var version uint32
	var data cryptobyte.String
	const versionDateFlags = 3 * 8
	if !in.ReadUint32(&version) || version != 1 || !in.Skip(versionDateFlags) || !readString(&in, &data) || !readString(&in, &data) {
		return false
	}
	return readSections(&in, func(kind uint8, data cryptobyte.String) bool {
		switch kind {
		case sectionCertificates:
			return r.readCerts(data)
		case sectionKeys, sectionSHA1, sectionSHA256:
			return readSet(data, r.keys)
		case sectionSignature: // a second string follows, which ssh skips too
			return readString(&in, &data)
		}
		return kind == sectionExtension && optional(data)
	})
}

func (r *Revocations) readCerts(in cryptobyte.String) bool {
	var authority, reserved cryptobyte.String
	if !readString(&in, &authority) || !readString(&in, &reserved) {
		return false
	}
	c := revokedCerts{authority: authority, keyIDs: map[string]bool{}}
	ok := readSections(&in, func(kind uint8, data cryptobyte.String) bool {
		var s serialRange
		switch kind {
		case certSerials:
			for data.ReadUint64(&s.first) {
				c.serials = append(c.serials, serialRange{first: s.first, last: s.first})
			}
			return data.Empty()
		case certRange:
			if !data.ReadUint64(&s.first) || !data.ReadUint64(&s.last) {
				return false
			}
		case certBitmap:
			var bits cryptobyte.String
			if !data.ReadUint64(&s.first) || !readString(&data, &bits) {
				return false
			}
			s.bitmap = new(big.Int).SetBytes(bits)
			s.last = s.first + uint64(max(s.bitmap.BitLen()-1, 0)) //nolint:gosec // not negative
		case certKeyIDs:
			return readSet(data, c.keyIDs)
		default:
			return kind == certExtension && optional(data)
		}
		c.serials = append(c.serials, s)
		return data.Empty() && s.first <= s.last
	})
	r.certs = append(r.certs, c)
	return ok
}

func readSections(in *cryptobyte.String, read func(kind uint8, data cryptobyte.String) bool) bool {
	for !in.Empty() {
		var kind uint8
		var data cryptobyte.String
		if !in.ReadUint8(&kind) || !readString(in, &data) || !read(kind, data) {
			return false
		}
	}
	return true
}

func readSet(in cryptobyte.String, set map[string]bool) bool {
	for !in.Empty() {
		var item cryptobyte.String
		if !readString(&in, &item) {
			return false
		}
		set[string(item)] = true
	}
	return true
}

// optional reports whether an extension says that it may be ignored.
func optional(in cryptobyte.String) bool {
	var name cryptobyte.String
	var critical uint8
	return readString(&in, &name) && in.ReadUint8(&critical) && critical == 0
}

func readString(in, out *cryptobyte.String) bool {
	var n uint32
	return in.ReadUint32(&n) && in.ReadBytes((*[]byte)(out), int(n))
}

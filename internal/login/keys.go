package login

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
)

// ErrBadSignature marks a signature that does not verify under its own key.
var ErrBadSignature = errors.New("its signature does not verify")

var errUnannounced = fmt.Errorf("%w: the server takes ssh-rsa keys only with SHA-1", ErrAlgorithm)

// keyQueue holds the keys still to offer.
type keyQueue struct {
	binding *identity.Binding
	queue   []*identity.Identity
	// filled counts the parts of the plan that have been queued.
	filled int
	signer *signer
	// again is the current key with the algorithms that are left for it.
	again *signer
	// unannounced are RSA keys to offer last, whatever algorithms the server lists.
	unannounced []*signer
}

// fill reports whether a key is waiting.
func (h *handshake) fill() bool {
	for len(h.queue) == 0 && h.filled < 3 {
		var part []*identity.Identity
		switch h.filled++; {
		case h.filled == 1:
			part = h.Keys.First()
		case h.filled == 2:
			part = h.Keys.Rest(h.ctx, h.binding)
		case h.LastKeys != nil:
			part = slices.DeleteFunc(h.LastKeys(h.ctx, h.Key), func(id *identity.Identity) bool { return id.Key != nil && h.offered(id.Key) })
		}
		for _, id := range part {
			is := func(key ssh.PublicKey) bool { return pubkey.Same(key, id.Key) }
			if h.Only != nil && !h.proven() {
				if is(h.Only) && !h.offered(h.Only) {
					h.queue = []*identity.Identity{id}
				}
			} else if !slices.ContainsFunc(h.Skip, is) && !is(h.Only) {
				h.queue = append(h.queue, id)
			}
		}
	}
	if h.Only != nil && len(h.queue) == 0 && !h.offered(h.Only) {
		h.queue = []*identity.Identity{identity.PublicOnly(h.Only)}
	}
	return len(h.queue) > 0
}

func (h *handshake) offered(key ssh.PublicKey) bool {
	return slices.ContainsFunc(h.Offers, func(o *Offer) bool { return !o.Probe && o.Identity != nil && pubkey.Same(o.Identity.Key, key) })
}

func (h *handshake) pop() *identity.Identity {
	id := h.queue[0]
	h.queue = h.queue[1:]
	return id
}

// requeue starts the keys over after a partial success, since the next step may
// want one that the last did not.
func (h *handshake) requeue() {
	for _, o := range h.Offers {
		if o.Accepted && o.Identity != nil {
			h.Skip = append(slices.Clip(h.Skip), o.Identity.Key)
		}
	}
	h.queue, h.unannounced, h.filled = nil, nil, 0
}

func (h *handshake) nextKey() ssh.AuthMethod {
	h.signer, h.again = h.again, nil
	for h.signer == nil && (len(h.Probe) > 0 || h.fill()) {
		o := &Offer{Method: PublicKey, Probe: len(h.Probe) > 0}
		if o.Probe {
			o.Identity, h.Probe = identity.PublicOnly(h.Probe[0]), h.Probe[1:]
		} else {
			o.Identity = h.pop()
			h.Keys.Reveal(h.ctx, o.Identity)
		}
		id := o.Identity
		o.Err = id.Err
		var algorithms []string
		if o.Err == nil {
			algorithms, o.Err = h.signatureAlgorithms(id.Key)
		}
		if o.Err != nil {
			h.skip(o)
			continue
		}
		h.signer = &signer{h: h, offer: o, algorithms: algorithms}
		// With SHA-1 among a certificate's algorithms, x/crypto offers a refused one
		// twice, which costs two of MaxAuthTries.
		if last := len(algorithms) - 1; last > 0 && algorithms[last] == ssh.KeyAlgoRSA {
			h.signer.algorithms, h.signer.fallback = algorithms[:last], algorithms[last:]
		}
	}
	if h.signer == nil && len(h.unannounced) > 0 {
		h.signer, h.unannounced = h.unannounced[0], h.unannounced[1:]
		h.signer.offer.Err = nil
	}
	if h.signer == nil {
		return nil
	}
	h.begin(h.signer.offer)
	return ssh.PublicKeys(h.signer)
}

// settleKey completes o, or reports that its key is to be offered again with
// another algorithm.
func (h *handshake) settleKey(o *Offer) (again bool) {
	s := h.signer
	var wrong *identity.WrongFormatError
	var retry []string
	switch {
	case h.wire.writes.Load() == h.writes && h.Disconnect == "":
		// x/crypto found no algorithm that the server announces, and said nothing.
		o.Err = errUnannounced
		retry = s.fallback
		if len(retry) == 0 && !o.Probe && listsPerUser.MatchString(h.Version) {
			h.unannounced = append(h.unannounced, &signer{h: h, offer: o, algorithms: cmp.Or(s.first, s).algorithms, forced: true})
		}
	case s.forced && !o.Known:
		o.Sent, o.Err = true, errUnannounced
	case errors.As(o.Err, &wrong):
		o.Sent = true
		if slices.Contains(slices.Concat(s.algorithms, s.fallback), wrong.Got) {
			retry = []string{wrong.Got}
		}
	default:
		o.Sent = true
		if o.Signed && !o.Accepted && verifiable(o.Identity.Key) && o.Identity.Key.Verify(s.data, s.signature) != nil {
			o.Err = ErrBadSignature
		}
	}
	if len(retry) == 0 {
		return false
	}
	o.Err, h.again = nil, &signer{h: h, offer: o, algorithms: retry, first: s}
	return true
}

// verifiable is false for a type that x/crypto lacks, and for a security key, whose
// good signature it refuses if the key needed no touch.
func verifiable(key ssh.PublicKey) bool {
	return !pubkey.Foreign(key) && !strings.HasPrefix(key.Type(), "sk-")
}

// A signer offers one identity. x/crypto asks it to sign only once the server has
// said that it would take the key, and drops its errors, so it records them.
type signer struct {
	h                    *handshake
	offer                *Offer
	algorithms, fallback []string
	first                *signer // the one that this is a retry of
	forced               bool    // use the first algorithm, announced or not
	data                 []byte
	signature            *ssh.Signature
}

func (s *signer) PublicKey() ssh.PublicKey {
	key := s.offer.Identity.Key
	if s.forced || key.Type() == ssh.KeyAlgoRSA && strings.Contains(s.h.Version, silentSHA2) {
		return renamedKey{key, s.algorithms[0] + strings.TrimPrefix(key.Type(), ssh.KeyAlgoRSA)}
	}
	return key
}

func (s *signer) Algorithms() []string { return s.algorithms }

func (s *signer) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, s.algorithms[0])
}

func (s *signer) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	o := s.offer
	o.Known, o.Algorithm, s.data = true, algorithm, data
	s.signature, o.Err = o.Identity.Sign(s.h.ctx, data, pubkey.PlainType(algorithm))
	o.Signed = o.Err == nil
	return s.signature, o.Err
}

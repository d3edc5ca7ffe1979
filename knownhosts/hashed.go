package knownhosts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // the format prescribes HMAC-SHA1
	"encoding/base64"
	"hash"
	"strings"
	"sync"
)

const hashPrefix = "|1|"

// hashedNames are the names of the form |1|salt|HMAC(salt, name). Each has a
// salt of its own, so no index can spare a lookup one HMAC per line.
type hashedNames struct {
	names []hashedName
	macs  sync.Pool // of *[]hash.Hash, keyed as names; reuse halves the work
	found sync.Map  // name to []int
}

type hashedName struct {
	salt, sum []byte
	index     int
}

func (h *hashedNames) add(text string, index int) {
	text, ok := strings.CutPrefix(text, hashPrefix)
	saltText, sumText, _ := strings.Cut(text, "|")
	salt, saltErr := base64.StdEncoding.DecodeString(saltText)
	sum, sumErr := base64.StdEncoding.DecodeString(sumText)
	if ok && saltErr == nil && sumErr == nil && len(salt) == sha1.Size {
		h.names = append(h.names, hashedName{salt, sum, index})
	}
}

func (h *hashedNames) lookup(name string) []int {
	if len(h.names) == 0 {
		return nil
	}
	if found, ok := h.found.Load(name); ok {
		return found.([]int)
	}
	macs, _ := h.macs.Get().(*[]hash.Hash)
	if macs == nil {
		macs = new(make([]hash.Hash, len(h.names)))
	}
	defer h.macs.Put(macs)

	var found []int
	text, sum := []byte(name), make([]byte, 0, sha1.Size)
	for i, n := range h.names {
		if (*macs)[i] == nil {
			(*macs)[i] = hmac.New(sha1.New, n.salt)
		} else {
			(*macs)[i].Reset()
		}
		(*macs)[i].Write(text)
		if string((*macs)[i].Sum(sum)) == string(n.sum) {
			found = append(found, n.index)
		}
	}
	h.found.Store(name, found)
	return found
}

func hashName(name string) string {
	salt := make([]byte, sha1.Size)
	_, _ = rand.Read(salt) // documented never to fail
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return hashPrefix + encode(salt) + "|" + encode(mac.Sum(nil))
}

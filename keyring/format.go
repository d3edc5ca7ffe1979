package keyring

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// version is the format that this code writes, and the newest that it reads.
const version = 1

// A FormatError reports state that is damaged, or newer than this program. It
// is left as it is.
type FormatError struct {
	File   string
	Line   int // 0 if no one line is at fault
	Reason string
}

func (e *FormatError) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Reason)
	}
	return e.File + ": " + e.Reason
}

type document struct {
	Version int `json:"version"`
	*Record
}

func (r *Record) encode() (Entry, error) {
	if err := r.validate(); err != nil {
		return Entry{}, fmt.Errorf("record of %q: %w", r.String(), err)
	}
	data, err := json.MarshalIndent(document{version, r}, "", "  ")
	entry := Entry{Data: append(data, '\n'), Secrets: map[string][]byte{}, Revision: r.revision}
	for _, key := range r.Keys {
		if key.private != nil {
			entry.Secrets[key.fileName()] = *key.private
		}
	}
	return entry, err
}

func decode(file string, entry Entry) (*Record, error) {
	doc := document{Record: &Record{revision: entry.Revision}}
	err := json.Unmarshal(entry.Data, &doc)
	switch {
	case doc.Version > version:
		return nil, &FormatError{File: file, Reason: fmt.Sprintf("written in format %d by a newer sshure; this one reads format %d", doc.Version, version)}
	case err == nil && doc.Version < 1:
		err = errors.New("no format version")
	case err == nil:
		err = doc.validate()
	}
	if err != nil {
		damage := &FormatError{File: file, Reason: "damaged record: " + err.Error()}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			damage.Line = 1 + bytes.Count(entry.Data[:syntax.Offset], []byte("\n"))
		}
		return nil, damage
	}
	for i, key := range doc.Keys {
		if private, ok := entry.Secrets[key.fileName()]; ok {
			doc.Keys[i].private = &private
		}
	}
	return doc.Record, nil
}

func (r *Record) validate() error {
	if r.User == "" || r.HostName == "" || r.Port < 1 || r.Port > 65535 {
		return errors.New("no user, host name or port")
	}
	for _, key := range r.Keys {
		if key.Public == (PublicKey{}) || !slices.Contains([]KeyState{Pending, Current, Retiring, Imported, Archived}, key.State) {
			return errors.New("a key lacks its public half or a known state")
		}
	}
	// These go into an ssh_config, which has no way to quote a line break.
	texts := []string{r.User, r.HostName}
	for _, route := range r.routes() {
		texts = append(texts, route.HostName, route.User, route.HostKeyAlias, route.ProxyJump)
	}
	for _, name := range r.Names {
		texts = append(texts, name.Typed, name.ProxyJump, name.HostKeyAlias)
	}
	if r.Bootstrap != nil {
		texts = append(texts, r.Bootstrap.Path)
	}
	for _, text := range texts {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("control character in %q", text)
		}
	}
	return nil
}

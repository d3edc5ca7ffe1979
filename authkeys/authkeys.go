// Package authkeys reads and edits OpenSSH's authorized_keys files.
//
// A key is matched by its blob, whatever options and comment its line has. An
// edit touches only the lines of that key: every other byte stays, including
// lines that sshd cannot read.
//
// The package works on bytes and knows nothing of hosts.
package authkeys

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
)

// A File is the content of an authorized_keys file.
type File []byte

// An Entry is a line that holds a key.
type Entry struct {
	Line    int // from 1
	Options Options
	Key     ssh.PublicKey
	Comment string
}

// String returns e as a line of the file, without the line break.
func (e Entry) String() string {
	key := pubkey.Text(e.Key)
	return strings.TrimSpace(e.Options.String() + " " + key + " " + strings.Join(strings.Fields(e.Comment), " "))
}

// Entries returns the lines of f that hold a key.
func (f File) Entries() []Entry {
	var entries []Entry
	number := 0
	for line := range bytes.Lines(f) {
		number++
		if entry, ok := parseLine(string(line)); ok {
			entry.Line = number
			entries = append(entries, entry)
		}
	}
	return entries
}

// Find returns the lines that hold key, as a user's key or as an authority.
func (f File) Find(key ssh.PublicKey) []Entry {
	return slices.DeleteFunc(f.Entries(), func(e Entry) bool { return !pubkey.Same(e.Key, key) })
}

// Add returns f with entry at its end, unless it has that key with those
// options already.
func (f File) Add(entry Entry) File {
	if slices.ContainsFunc(f.Find(entry.Key), func(e Entry) bool { return slices.Equal(e.Options, entry.Options) }) {
		return f
	}
	separator := ""
	if len(f) > 0 && f[len(f)-1] != '\n' {
		separator = "\n" // or the two lines fuse, and neither key works
	}
	return slices.Concat(f, File(separator+entry.String()+"\n"))
}

// Remove returns f without the lines that hold any of keys.
func (f File) Remove(keys ...ssh.PublicKey) File {
	kept := make(File, 0, len(f))
	for line := range bytes.Lines(f) {
		entry, ok := parseLine(string(line))
		if !ok || !slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return pubkey.Same(entry.Key, key) }) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// parseLine reads a line as sshd does: a key, or else options and then a key.
// x/crypto's parser differs: it ends a line at a carriage return, and takes a
// key whatever type the line gives it.
func parseLine(line string) (Entry, bool) {
	line, _, _ = strings.Cut(line, "\x00")
	line = strings.TrimLeft(line, blanks)
	if strings.HasPrefix(line, "#") {
		return Entry{}, false
	}
	if entry, ok := parseKey(line); ok {
		return entry, true
	}
	options, rest := cutOptions(line)
	entry, ok := parseKey(strings.TrimLeft(rest, blanks))
	entry.Options = options
	return entry, ok
}

const blanks = " \t"

func parseKey(text string) (Entry, bool) {
	kind, rest := cutField(text)
	encoded, comment := cutField(rest)
	blob, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return Entry{}, false
	}
	key, err := pubkey.Parse(blob)
	if err != nil {
		return Entry{}, false
	}
	if kind == ssh.KeyAlgoRSASHA256 || kind == ssh.KeyAlgoRSASHA512 {
		kind = ssh.KeyAlgoRSA
	}
	return Entry{Key: key, Comment: strings.TrimSpace(comment)}, kind == key.Type()
}

func cutField(text string) (field, rest string) {
	i := strings.IndexAny(text, blanks)
	if i < 0 {
		return text, ""
	}
	return text[:i], strings.TrimLeft(text[i:], blanks)
}

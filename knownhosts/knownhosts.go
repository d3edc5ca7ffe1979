// Package knownhosts reads and edits OpenSSH's known_hosts files, and reads
// the revocation lists that RevokedHostKeys names.
//
// Spell a host with [Name], then ask a [File] what it holds for that name:
//
//	file, err := knownhosts.ReadFile(path)
//	verdict, entry := knownhosts.Judge(file.Lookup(knownhosts.Name("web1", 2222)), key)
//
// Hashed names, patterns, negation, @cert-authority and @revoked mean what they
// mean to ssh, and a malformed line is skipped. [Add] and [Replace] are safe
// between processes and keep all other lines byte for byte.
package knownhosts

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/sshconfig"
)

// MaxSize is the size in bytes of the largest file that is read.
const MaxSize = 64 << 20

const maxLines = 1_000_000

// Marker is the word that may open a line.
type Marker string

// The markers.
const (
	Plain         Marker = ""
	CertAuthority Marker = "@cert-authority"
	Revoked       Marker = "@revoked"
)

// An Entry is one line.
type Entry struct {
	Marker Marker
	Hosts  string // the names as written: a list of patterns, or one hash
	Key    ssh.PublicKey
	File   string
	Line   int
}

// Where returns "file:line".
func (e Entry) Where() string { return e.File + ":" + strconv.Itoa(e.Line) }

// Name spells a host as known_hosts does.
func Name(host string, port int) string {
	host = strings.ToLower(host)
	if port == 0 || port == 22 {
		return host
	}
	return "[" + host + "]:" + strconv.Itoa(port)
}

// A File is a known_hosts file, indexed by name. It is safe for concurrent use.
type File struct {
	path     string
	lines    []line
	literal  map[string][]int // indexes into lines, by name
	patterns []int
	hashed   hashedNames
	flaw     error
	mended   *File // the file as its author meant it, if lines end in a carriage return
}

// A line's key stays text until a lookup needs it.
type line struct {
	marker               Marker
	hosts, keyType, blob string
	number               int
}

// ReadFile reads the file at path. A file that does not exist is empty.
func ReadFile(path string) (*File, error) {
	text, err := textfile.Read(path, MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := Parse(path, text)
	if f.flaw != nil && f.mended == nil {
		return nil, f.flaw
	}
	return f, nil
}

// Parse indexes text. Its entries say that they come from path.
func Parse(path string, text []byte) *File {
	all := string(text)
	count := strings.Count(all, "\n") + 1
	if count > maxLines {
		return &File{flaw: fmt.Errorf("%s: more than the limit of %d lines", path, maxLines)}
	}
	f := &File{path: path, lines: make([]line, 0, min(count, 1<<16)), literal: make(map[string][]int, min(count, 1<<16))}
	number := 0
	for rest := range strings.Lines(all) {
		number++
		if f.flaw == nil {
			f.flaw = checkLineEnds(path, number, rest)
		}
		l := line{number: number}
		if l.hosts, rest = field(rest); l.hosts == string(CertAuthority) || l.hosts == string(Revoked) {
			l.marker = Marker(l.hosts)
			l.hosts, rest = field(rest)
		}
		if l.hosts == "" || l.hosts[0] == '#' || l.hosts[0] == '@' {
			continue
		}
		l.keyType, rest = field(rest)
		l.blob, _ = field(rest)
		f.add(l)
	}
	if f.flaw != nil {
		f.mended = Parse(path, bytes.ReplaceAll(text, []byte("\r"), []byte("\n")))
	}
	return f
}

// checkLineEnds finds the lines that ssh takes for one, and so never reads.
func checkLineEnds(path string, number int, line string) error {
	if strings.Contains(strings.TrimSpace(line), "\r") {
		return fmt.Errorf("%s:%d: the lines end in a carriage return alone: save the file with LF or CRLF", path, number)
	}
	return nil
}

// Flaw says why lines that may concern name are not read, or returns nil.
func (f *File) Flaw(name string) error {
	if f.mended != nil && f.mended.flaw == nil && len(f.mended.matching(name)) <= len(f.matching(name)) {
		return nil
	}
	return f.flaw
}

func field(s string) (word, rest string) {
	start := 0
	for start < len(s) && s[start] <= ' ' {
		start++
	}
	end := start
	for end < len(s) && s[end] > ' ' {
		end++
	}
	return s[start:end], s[end:]
}

func (f *File) add(l line) {
	i := len(f.lines)
	f.lines = append(f.lines, l)
	switch {
	case l.hosts[0] == '|':
		f.hashed.add(l.hosts, i)
	case strings.ContainsAny(l.hosts, "*?!"):
		f.patterns = append(f.patterns, i)
	default:
		for name := range strings.SplitSeq(strings.ToLower(l.hosts), ",") {
			f.literal[name] = append(f.literal[name], i)
		}
	}
}

// Lookup returns the entries for name, in the file's order.
func (f *File) Lookup(name string) []Entry {
	return slices.DeleteFunc(f.matching(name), func(e Entry) bool { return e.Key == nil })
}

// Malformed returns the lines that match name and are skipped because their
// key cannot be read. Their Key is nil.
func (f *File) Malformed(name string) []Entry {
	return slices.DeleteFunc(f.matching(name), func(e Entry) bool { return e.Key != nil })
}

func (f *File) matching(name string) []Entry {
	name = strings.ToLower(name)
	found := slices.Concat(f.literal[name], f.hashed.lookup(name))
	for _, i := range f.patterns {
		if sshconfig.Match(name, strings.Split(strings.ToLower(f.lines[i].hosts), ",")...) {
			found = append(found, i)
		}
	}
	slices.Sort(found)
	var entries []Entry
	for _, i := range slices.Compact(found) {
		entries = append(entries, f.entry(f.lines[i]))
	}
	return entries
}

// Holding returns the entries that hold key, under whatever name.
func (f *File) Holding(key ssh.PublicKey) []Entry {
	blob := encode(key.Marshal())
	var entries []Entry
	for i := range f.lines {
		if f.lines[i].blob != blob {
			continue
		}
		if e := f.entry(f.lines[i]); e.Key != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (f *File) entry(l line) Entry {
	return Entry{Marker: l.marker, Hosts: l.hosts, Key: parseKey(l.keyType, l.blob), File: f.path, Line: l.number}
}

// Verdict is what a host's entries say about a key.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota // no key on file, or for a certificate, not its authority
	Trusted                // the key is on file, or for a certificate, its authority
	Changed                // other keys are on file, of whatever type
	Banned                 // a @revoked line holds the key or the certificate's authority
)

// Judge returns the verdict of one host's entries on key, and the entry that
// decides it. It does not check a certificate's signature, dates or principals.
func Judge(entries []Entry, key ssh.PublicKey) (Verdict, Entry) {
	cert := pubkey.Certificate(key)
	signedBy := func(e Entry) bool { return cert != nil && pubkey.Same(cert.SignatureKey, pubkey.Plain(e.Key)) }
	var verdict Verdict
	var decisive Entry
	for _, e := range entries {
		switch {
		case e.Marker == Revoked && (pubkey.Same(pubkey.Plain(key), pubkey.Plain(e.Key)) || signedBy(e)):
			return Banned, e
		case verdict == Trusted:
		case e.Marker == CertAuthority && signedBy(e), e.Marker == Plain && cert == nil && pubkey.Same(key, e.Key):
			verdict, decisive = Trusted, e
		case e.Marker == Plain && cert == nil && (verdict == Unknown || e.Key.Type() == key.Type()):
			verdict, decisive = Changed, e
		}
	}
	return verdict, decisive
}

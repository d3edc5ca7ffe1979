// Package sshconfig reads OpenSSH's client configuration and gives the settings
// that ssh would use for a host, each with the file and line that set it.
//
// [Load] reads the files once. [Config.Resolve] then applies them to one host:
// Host and Match blocks, Include, canonical names, defaults and tokens.
//
//	config, err := sshconfig.Load("") // ~/.ssh/config and the system's file
//	...
//	settings, err := config.Resolve(ctx, sshconfig.Query{Host: "web1"})
//	...
//	for _, key := range settings.Values(sshconfig.IdentityFile) {
//		fmt.Println(key.Text, "from", key.Origin)
//	}
//
// It follows OpenSSH 10.5, and also takes what older releases and vendors'
// builds take. What ssh refuses is an [*Error].
package sshconfig

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/textfile"
)

const (
	maxFile     = 64 << 20
	maxLine     = 1 << 20
	maxLines    = 1_000_000
	maxDepth    = 16      // of Include, as in ssh
	maxIncludes = 100_000 // files visited for one host; a few files that each include the next many times would never end
)

// An Origin is where a value was set. The zero Origin stands for a default.
// With no Line, File is a label such as "command line".
type Origin struct {
	File string
	Line int
}

// String returns "file:line", the label, or "default".
func (o Origin) String() string {
	switch {
	case o.File == "":
		return "default"
	case o.Line == 0:
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// An Error is a configuration, option or name that cannot be used.
type Error struct {
	Origin Origin
	Reason string
	cause  error
}

func (e *Error) Error() string {
	if e.Origin.File == "" {
		return escape.Line(e.Reason)
	}
	return escape.Line(e.Origin.String() + ": " + e.Reason)
}

// Unwrap returns the underlying error, such as a failed lookup of a canonical name.
func (e *Error) Unwrap() error { return e.cause }

// A Config is a set of configuration files as they were when first read. It is
// safe for concurrent use.
type Config struct {
	local *local
	files []*file
	omit  []string

	mu       sync.Mutex
	included map[inclusion][]*file
	omitted  bool
	results  map[execKey]*execResult
}

// Load reads path as ssh -F does. With "" it reads the user's file and then
// the system's, either of which may be missing, and with "none" nothing.
// An Include passes over the files in omit, by whatever path it names them.
func Load(path string, omit ...string) (*Config, error) { return load(path, thisMachine(), omit) }

func load(path string, l *local, omit []string) (*Config, error) {
	c := &Config{local: l, omit: omit, included: map[inclusion][]*file{}, results: map[execKey]*execResult{}}
	paths := []string{device(path)}
	if path == "" {
		paths = []string{filepath.Join(l.home, ".ssh", "config"), filepath.Join(l.system, "ssh_config")}
	} else if strings.EqualFold(path, "none") {
		return c, nil
	}
	for i, name := range paths {
		f, err := readFile(name, i > 0, path == "" && i == 0)
		if path == "" && errors.As(err, new(*fs.PathError)) {
			continue // ssh passes over a default file that it cannot open.
		}
		if err == nil {
			err = c.readIncludes(f, 0, map[*file]bool{})
		}
		if err != nil {
			return nil, err
		}
		c.files = append(c.files, f)
	}
	return c, nil
}

func readFile(path string, system, private bool) (*file, error) {
	info, err := os.Stat(path)
	if err == nil && private && othersCanWrite(info) {
		return nil, errorAt(Origin{File: path}, "bad owner or permissions: others can write to it (chmod go-w)")
	}
	var text []byte
	if err == nil && (!private || !info.IsDir()) { // A pattern may match a folder, which ssh reads as empty.
		text, err = textfile.Read(path, maxFile)
	}
	if err != nil {
		return nil, errorAt(Origin{}, "%w", err)
	}
	return parseFile(path, string(text), system)
}

// Aliases returns the names without wildcards on the Host lines read so far, sorted.
func (c *Config) Aliases() (names []string) {
	for _, b := range c.blocks() {
		names = append(names, b.aliases()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AliasesBy returns each value of k read so far, with the [Config.Aliases] of the
// blocks that have it. A HostName is in lower case. It runs no Match exec, so only
// [Config.Resolve] says where each name really leads.
func (c *Config) AliasesBy(k Keyword) map[string][]string {
	byValue := map[string][]string{}
	for _, b := range c.blocks() {
		for _, l := range b.lines {
			if l.spec != nil && l.spec.keyword == k && len(l.values) > 0 && !isNone(l.values[0]) {
				value := l.values[0].Text
				if k == HostName {
					value = lower(value)
				}
				byValue[value] = append(byValue[value], b.aliases()...)
			}
		}
	}
	return byValue
}

func (b *block) aliases() []string {
	return slices.DeleteFunc(slices.Clone(b.hosts), func(name string) bool { return strings.ContainsAny(name, "*?!") })
}

// blocks returns those of every file read so far.
func (c *Config) blocks() []*block {
	c.mu.Lock()
	defer c.mu.Unlock()
	var blocks []*block
	for _, f := range slices.Concat(append(slices.Collect(maps.Values(c.included)), c.files)...) {
		for i := range f.blocks {
			blocks = append(blocks, &f.blocks[i])
		}
	}
	return blocks
}

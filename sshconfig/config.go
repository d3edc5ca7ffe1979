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

// An inclusion is one argument of Include, with its tokens expanded.
type inclusion struct {
	pattern string
	system  bool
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

// readIncludes reads the files that f includes whatever the host, so that Load
// reports their errors.
func (c *Config) readIncludes(f *file, depth int, done map[*file]bool) error {
	for _, i := range f.index.always {
		for _, l := range f.blocks[i].lines {
			for _, pattern := range l.includes {
				if hasTokens(pattern) {
					continue
				}
				files, err := c.include(inclusion{pattern, f.system}, l.origin, depth)
				for _, inner := range files {
					if err == nil && !done[inner] {
						err = c.readIncludes(inner, depth+1, done)
						done[inner] = true
					}
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// include returns the files named by an Include that stands depth files deep.
func (c *Config) include(in inclusion, origin Origin, depth int) ([]*file, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	files, ok := c.included[in]
	if !ok {
		paths, err := c.glob(in)
		if err != nil {
			return nil, errorAt(origin, "Include: %w", err)
		}
		for _, path := range paths {
			if c.omits(path) {
				c.omitted = true
				continue
			}
			f, err := readFile(path, in.system, true)
			switch {
			case err == nil:
				files = append(files, f)
			case errors.Is(err, fs.ErrNotExist):
			case errors.As(err, new(*fs.PathError)):
				return nil, errorAt(origin, "Include: %w", err)
			default:
				return nil, err
			}
		}
		c.included[in] = files
	}
	if len(files) > 0 && depth >= maxDepth {
		return nil, errorAt(origin, "Include is nested more than %d deep: does a file include itself?", maxDepth)
	}
	return files, nil
}

// omits compares the folders rather than the files, which may be replaced at any moment.
func (c *Config) omits(path string) bool {
	if len(c.omit) == 0 {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return slices.ContainsFunc(c.omit, func(other string) bool {
		if filepath.Base(other) != filepath.Base(path) {
			return false
		}
		ours, _ := os.Stat(filepath.Dir(path))
		theirs, _ := os.Stat(filepath.Dir(other))
		return os.SameFile(ours, theirs)
	})
}

// glob lists the paths that an Include names, as glob(3) does.
func (c *Config) glob(in inclusion) ([]string, error) {
	pattern := in.pattern
	switch tilde := strings.HasPrefix(pattern, "~"); {
	case tilde && in.system:
		return nil, errors.New("a path in the system's files cannot start with ~")
	case tilde || filepath.IsAbs(pattern):
	case in.system:
		pattern = filepath.Join(c.local.system, pattern)
	default:
		pattern = "~/.ssh/" + pattern
	}
	home, rest, err := cutHome(pattern, c.local.includeHome)
	if err != nil {
		return nil, nil // The home of an unknown user matches nothing.
	}
	pattern = home + strings.ReplaceAll(rest, "[!", "[^")
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return []string{home + rest}, nil // An unclosed [ stands for itself.
	}
	parts := strings.Split(filepath.ToSlash(filepath.Clean(pattern)), "/")
	paths = slices.DeleteFunc(paths, func(path string) bool {
		// Only a dot matches a leading dot, which keeps editors' swap files out.
		for i, name := range strings.Split(filepath.ToSlash(filepath.Clean(path)), "/") {
			if i < len(parts) && strings.HasPrefix(name, ".") && !strings.HasPrefix(parts[i], ".") {
				return true
			}
		}
		return false
	})
	slices.Sort(paths)
	return paths, nil
}

// Omitted reports whether an Include read so far names a file that [Load] was to omit.
func (c *Config) Omitted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.omitted
}

// Aliases returns the names without wildcards on the Host lines read so far, sorted.
func (c *Config) Aliases() []string { return c.aliases(func(*block) bool { return true }) }

// AliasesOf returns those [Config.Aliases] whose own block has this HostName. It
// runs no Match exec, so only [Config.Resolve] says where each really leads.
func (c *Config) AliasesOf(hostName string) []string {
	return c.aliases(func(b *block) bool {
		return slices.ContainsFunc(b.lines, func(l *line) bool {
			return l.spec != nil && l.spec.keyword == HostName && len(l.values) > 0 && strings.EqualFold(l.values[0].Text, hostName)
		})
	})
}

// AliasesByJump returns each value of ProxyJump read so far, with the
// [Config.Aliases] of the blocks that have it. A block of wildcards has none.
func (c *Config) AliasesByJump() map[string][]string {
	byJump := map[string][]string{}
	for _, b := range c.blocks() {
		for _, l := range b.lines {
			if l.spec != nil && l.spec.keyword == ProxyJump && len(l.values) > 0 && !isNone(l.values[0]) {
				byJump[l.values[0].Text] = append(byJump[l.values[0].Text], b.aliases()...)
			}
		}
	}
	return byJump
}

func (c *Config) aliases(counts func(*block) bool) []string {
	var names []string
	for _, b := range c.blocks() {
		if counts(b) {
			names = append(names, b.aliases()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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

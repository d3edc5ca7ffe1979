package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sshure/sshure/sshconfig"
)

const (
	// maxAliased bounds the values that a document's aliases add to it.
	maxAliased = 5_000_000
	// maxItems bounds a file's lines and its commas, and so the parser's memory.
	maxItems = 2_000_000
	// maxDepth bounds nesting, and so ends an alias that refers to itself.
	maxDepth = 1000

	badYAML = "bad YAML"
)

// A node is a YAML value that knows its place. One that is absent reads as null.
type node struct {
	file string
	raw  *yaml.Node
}

// A pair is an entry of a mapping.
type pair struct {
	name       string
	key, value node
}

// surrogatePair matches the one escape of JSON that YAML lacks, and an escaped
// backslash, which does not begin one.
var surrogatePair = regexp.MustCompile(`\\\\|(?i)\\ud[89ab]..\\ud[c-f]..`)

// parseAll returns the documents in text that are not empty.
func parseAll(path, text string) ([]node, error) {
	if max(strings.Count(text, "\n"), strings.Count(text, ",")) > maxItems {
		return nil, node{file: path}.errorf("the file has more than the limit of %d lines or commas", maxItems)
	}
	if strings.Contains(text, `\u`) && json.Valid([]byte(text)) {
		text = surrogatePair.ReplaceAllStringFunc(text, func(escape string) (char string) {
			if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil {
				return escape
			}
			return char
		})
	}
	var docs []node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, errorAt(sshconfig.Origin{File: path, Line: max(bad.Mark.Line, 1)}, badYAML+": %s", bad.Message)
		}
		if err != nil {
			return nil, errorAt(sshconfig.Origin{File: path}, badYAML+": %v", err)
		}
		root := node{file: path}.child(doc.Content[0])
		budget := len(text) + maxAliased
		if ok := fits(root.raw, &budget, 0); budget < 0 {
			return nil, root.errorf("aliases add more than the limit of %d values", maxAliased)
		} else if !ok {
			return nil, root.errorf("values are nested deeper than the limit of %d, or an alias refers to itself", maxDepth)
		}
		if !root.isNull() {
			docs = append(docs, root)
		}
	}
}

// fits walks n through its aliases, so that later walks are known to end.
func fits(n *yaml.Node, budget *int, depth int) bool {
	if n.Alias != nil {
		n = n.Alias
	}
	*budget--
	return *budget >= 0 && depth <= maxDepth &&
		!slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !fits(child, budget, depth+1) })
}

func parseOne(path, text string) (node, error) {
	docs, err := parseAll(path, text)
	switch len(docs) {
	case 0:
		return node{file: path}, err
	case 1:
		return docs[0], nil
	}
	return node{}, docs[1].errorf("want one YAML document in this file, found a second")
}

func (n node) child(raw *yaml.Node) node {
	if raw.Alias != nil {
		raw = raw.Alias
	}
	return node{n.file, raw}
}

func (n node) at() sshconfig.Origin {
	if n.raw == nil {
		return sshconfig.Origin{File: n.file, Line: 1}
	}
	return sshconfig.Origin{File: n.file, Line: n.raw.Line}
}

func (n node) errorf(format string, args ...any) error { return errorAt(n.at(), format, args...) }

func (n node) isNull() bool { return n.raw == nil || n.raw.ShortTag() == "!!null" }
func (n node) isList() bool { return n.raw != nil && n.raw.Kind == yaml.SequenceNode }
func (n node) isMap() bool  { return n.raw != nil && n.raw.Kind == yaml.MappingNode }

// items returns the items of a list. Another value counts as a list of one.
func (n node) items() []node {
	switch {
	case n.isNull():
		return nil
	case !n.isList():
		return []node{n}
	}
	items := make([]node, len(n.raw.Content))
	for i, raw := range n.raw.Content {
		items[i] = n.child(raw)
	}
	return items
}

// pairs returns the entries of a mapping, with those that << merges in first.
// A key that is written twice comes twice.
func (n node) pairs() []pair {
	if !n.isMap() {
		return nil
	}
	var merged []pair
	own := make([]pair, 0, len(n.raw.Content)/2)
	for raw := range slices.Chunk(n.raw.Content, 2) {
		key, value := n.child(raw[0]), n.child(raw[1])
		if key.raw.ShortTag() != "!!merge" {
			own = append(own, pair{key.raw.Value, key, value})
			continue
		}
		for _, from := range value.items() {
			merged = append(merged, from.pairs()...)
		}
	}
	if merged == nil {
		return own
	}
	taken := map[string]bool{}
	for _, p := range own {
		taken[p.name] = true
	}
	return append(slices.DeleteFunc(merged, func(p pair) bool {
		hidden := taken[p.name]
		taken[p.name] = true
		return hidden
	}), own...)
}

// get returns the last value of key in a mapping.
func (n node) get(key string) node {
	for _, p := range slices.Backward(n.pairs()) {
		if p.name == key {
			return p.value
		}
	}
	return node{file: n.file}
}

// A reader takes typed values from nodes and keeps the first fault.
type reader struct{ err error }

func (r *reader) keep(err error) { r.err = cmp.Or(r.err, err) }

func (r *reader) fail(n node, format string, args ...any) { r.keep(n.errorf(format, args...)) }

// text returns a scalar as it is written, so that 007 and no stay text.
func (r *reader) text(n node, what string) string {
	if n.isMap() || n.isList() {
		r.fail(n, "%s must be a single value", what)
	}
	if n.isNull() {
		return ""
	}
	return n.raw.Value
}

func (r *reader) field(n node, key string) string { return r.text(n.get(key), key) }

func (r *reader) texts(n node, what string) (texts []string) {
	for _, item := range n.items() {
		if text := r.text(item, "an item of "+what); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (r *reader) port(n node) int {
	text := r.text(n, "port")
	if text == "" {
		return 0
	}
	port, err := parsePort(text)
	if err != nil {
		r.fail(n, "%v", err)
	}
	return port
}

// mapping returns the entries of n, which must be a mapping or null.
func (r *reader) mapping(n node, what string) []pair {
	if !n.isMap() && !n.isNull() {
		r.fail(n, "%s must be a mapping of names to values", what)
	}
	return n.pairs()
}

// unique is mapping, and refuses a key that is written twice.
func (r *reader) unique(n node, what string) []pair {
	pairs := r.mapping(n, what)
	lines := make(map[string]int, len(pairs))
	for _, p := range pairs {
		if line, twice := lines[p.name]; twice {
			r.fail(p.key, "%q is already set on line %d", p.name, line)
		}
		lines[p.name] = p.key.raw.Line
	}
	return pairs
}

// options turns a mapping of ssh_config keywords into lines as -o takes them.
func (r *reader) options(n node) (lines []string) {
	for _, p := range r.unique(n, "options") {
		for _, item := range p.value.items() {
			value := r.text(item, p.name)
			if item.raw.ShortTag() == "!!bool" {
				value = map[string]string{"true": "yes", "false": "no"}[strings.ToLower(value)]
			}
			lines = append(lines, p.name+" "+value)
		}
	}
	return lines
}

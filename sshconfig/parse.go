package sshconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A file is a parsed configuration file.
type file struct {
	blocks []block
	index  index
	system bool // Include is relative to the system's folder
}

// A block is the lines under one Host or Match, or those before the first.
type block struct {
	origin   Origin
	hosts    []string    // Host
	criteria []criterion // Match
	opened   bool        // false for the lines before the first Host or Match
	lines    []*line
}

// A line is one checked directive. Lines are shared between goroutines and
// never change.
type line struct {
	origin   Origin
	spec     *spec
	values   []Value
	written  string
	forward  *Forward
	includes []string
	unknown  string // a keyword that only IgnoreUnknown can excuse
	refusal  error  // what applying the line gives
}

// alwaysCounts reports whether ssh acts on l even in a block that does not apply.
func (l *line) alwaysCounts() bool {
	return l.spec == nil || l.spec.merge == firstInFiles || l.spec.merge == lastInFiles
}

func parseFile(path, text string, system bool) (*file, error) {
	if !strings.Contains(text, "\n") && strings.Contains(strings.TrimRight(text, blanks), "\r") {
		// ssh would read one line, and silently nothing if that starts with a comment.
		return nil, errorAt(Origin{path, 1}, "the lines end in a carriage return alone: save the file with LF or CRLF")
	}
	if strings.Count(text, "\n") > maxLines {
		return nil, errorAt(Origin{File: path}, "more than the limit of %d lines", maxLines)
	}
	f := &file{blocks: []block{{}}, system: system}
	// IgnoreUnknown is set once, so what excuses a keyword's first line excuses the rest.
	unknown := map[string]bool{}
	origin := Origin{File: path}
	for text := range strings.Lines(text) {
		origin.Line++
		opens, l, err := parseLine(text, origin)
		switch {
		case err != nil:
			return nil, err
		case opens != nil:
			f.blocks = append(f.blocks, *opens)
		case l != nil && !unknown[l.unknown]:
			if l.unknown != "" {
				unknown[l.unknown] = true
			}
			last := &f.blocks[len(f.blocks)-1]
			last.lines = append(last.lines, l)
		}
	}
	f.index = newIndex(f.blocks)
	return f, nil
}

// parseLine returns the block that text opens, or its directive, or neither
// for a line that does nothing.
func parseLine(text string, origin Origin) (*block, *line, error) {
	keyword, rest := cutKeyword(text)
	if keyword == "" {
		return nil, nil, nil
	}
	if len(text) > maxLine {
		return nil, nil, errorAt(origin, "the line is longer than the limit of %d bytes", maxLine)
	}
	args, err := splitWords(rest, true)
	name := lower(keyword)
	sp, known := byName[name]
	var opens *block
	l := &line{origin: origin, spec: sp, written: rest}
	switch {
	case strings.Contains(text, "\x00"):
		return nil, nil, errorAt(origin, "a NUL byte: this is not a text file")
	case rest == "":
		err = errMissing
	case err != nil:
	case name == "host":
		opens, l = &block{origin: origin, opened: true, hosts: args}, nil
		_, err = several(anyText)(args)
	case name == "match":
		opens, l = &block{origin: origin, opened: true}, nil
		opens.criteria, err = parseCriteria(args)
	case name == "include":
		l.includes, err = several(anyText)(args)
	case !known:
		l.unknown = keyword
	case sp == nil:
		l = nil
	default:
		err = l.parseArguments(args)
	}
	if err != nil {
		failure := errorAt(origin, "%.60s: %w", keyword, err)
		if !errors.As(err, new(whenApplied)) {
			return nil, nil, failure
		}
		l.refusal = failure
	}
	return opens, l, nil
}

func (l *line) parseArguments(args []string) error {
	if l.spec.is(restOfLine) {
		args = []string{strings.TrimLeft(l.written, blanks+"=")}
	}
	if l.spec.parse == nil {
		return l.parseForward(args)
	}
	texts, err := l.spec.parse(args)
	for _, text := range texts {
		l.values = append(l.values, Value{text, l.origin})
	}
	return err
}

func (l *line) parseForward(args []string) error {
	k := l.spec.keyword
	switch {
	case len(args) == 0, len(args) == 1 && k == LocalForward:
		return errMissing
	case len(args) > 2, len(args) == 2 && k == DynamicForward:
		return errExtra
	}
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "" })
	forward, err := parseForward(k, strings.Join(args, ":"), len(args) < 2 && k != LocalForward)
	l.forward = &forward
	return err
}

// parseOverride reads a line as ssh reads the argument of -o.
func parseOverride(o Override) (*line, error) {
	if o.Origin == (Origin{}) {
		o.Origin.File = "command line"
	}
	if strings.ContainsAny(strings.TrimRight(o.Line, blanks), "\r\n") {
		return nil, errorAt(o.Origin, "an option must be one line")
	}
	opens, l, err := parseLine(o.Line, o.Origin)
	if err != nil {
		return nil, err
	}
	if opens != nil || l != nil && l.includes != nil {
		return nil, errorAt(o.Origin, "Host, Match and Include belong in a file")
	}
	if l == nil || len(l.values) == 0 {
		return l, nil
	}
	// Unlike a file, these may come from an inventory or another program.
	switch text := l.values[0].Text; l.spec.keyword {
	case User:
		err = checkUser(text)
	case HostName:
		err = checkHost(text)
	case ProxyJump:
		for _, hop := range jumps(text) {
			err = errors.Join(err, hop.check())
		}
	default:
	}
	if err != nil {
		return nil, errorAt(o.Origin, "%w", err)
	}
	return l, nil
}

func errorAt(origin Origin, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Origin: origin, Reason: err.Error(), cause: errors.Unwrap(err)}
}

package sshconfig

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
)

// A parser checks the arguments of a line and returns them in normal form.
// With no values, the line sets nothing.
type parser func(args []string) ([]string, error)

// A wordParser does the same for one argument, which is never empty.
type wordParser func(string) (string, error)

// whenApplied is an error that counts only in a block that applies.
type whenApplied string

func (e whenApplied) Error() string { return string(e) }

var (
	errMissing = errors.New("missing argument")
	errExtra   = errors.New("too many arguments (put quotes around a value with spaces)")
	// errNoValue marks a valid argument that leaves its keyword unset.
	errNoValue = errors.New("no value")
)

func atMost(n int, args []string) error {
	switch {
	case len(args) == 0 || slices.Contains(args, ""):
		return errMissing
	case len(args) > n:
		return errExtra
	}
	return nil
}

func one(parse wordParser) parser {
	return func(args []string) ([]string, error) {
		if err := atMost(1, args); err != nil {
			return nil, err
		}
		value, err := parse(args[0])
		if errors.Is(err, errNoValue) {
			return nil, nil
		}
		return []string{value}, err
	}
}

// several parses a list, in which the given words may only stand alone.
func several(parse wordParser, alone ...string) parser {
	return func(args []string) ([]string, error) {
		if slices.Contains(args, "") {
			return nil, errMissing
		}
		values := make([]string, len(args))
		for i, arg := range args {
			var err error
			if word := strings.ToLower(arg); !slices.Contains(alone, word) {
				values[i], err = parse(arg)
			} else if values[i] = word; len(args) > 1 {
				err = fmt.Errorf("%q must stand alone", arg)
			}
			if err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

// choice takes one of the given words, in any case. "a=b" reads a as b.
func choice(words ...string) parser {
	return one(func(arg string) (string, error) {
		var names []string
		for _, word := range words {
			name, value, renamed := strings.Cut(word, "=")
			if strings.EqualFold(yesOrNo(arg), name) {
				if renamed {
					return value, nil
				}
				return name, nil
			}
			names = append(names, name)
		}
		return "", fmt.Errorf("%q is not one of %s", arg, strings.Join(names, ", "))
	})
}

// yesOrNo returns arg in lower case, with true and false as yes and no.
func yesOrNo(arg string) string {
	switch arg = strings.ToLower(arg); arg {
	case "true":
		return "yes"
	case "false":
		return "no"
	}
	return arg
}

func anyText(arg string) (string, error)   { return arg, nil }
func lowerText(arg string) (string, error) { return lower(arg), nil }
func refusal(arg string) (string, error)   { return "", whenApplied(arg) }

func asWritten(args []string) ([]string, error) { return args, nil }

func number(arg string, low, high int) (int, error) {
	n, err := strconv.Atoi(strings.TrimLeft(arg, " \t"))
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%q is not a number from %d to %d", arg, low, high)
	}
	return n, nil
}

func count(arg string) (string, error) {
	n, err := number(arg, 0, math.MaxInt32)
	return strconv.Itoa(n), err
}

// parsePort takes a number or the name of a service.
func parsePort(arg string, low int) (int, error) {
	n, err := number(arg, low, 65535)
	if err != nil && strings.ContainsAny(arg, "abcdefghijklmnopqrstuvwxyz") {
		if named, lookupErr := net.LookupPort("tcp", arg); lookupErr == nil {
			return named, nil
		}
	}
	if err != nil {
		return 0, fmt.Errorf("bad port %q", arg)
	}
	return n, nil
}

func portNumber(arg string) (string, error) {
	n, err := parsePort(arg, 1)
	return strconv.Itoa(n), err
}

var unitSeconds = map[byte]float64{'s': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}

// seconds reads a time such as 90 or 1h30m, and drops a fraction of a second.
func seconds(arg string) (string, error) {
	total, ok := 0.0, arg != ""
	for rest := strings.ToLower(arg); ok && rest != ""; {
		after := strings.TrimLeft(rest, "0123456789.")
		digits, unit := rest[:len(rest)-len(after)], 1.0
		if rest = after; rest != "" {
			unit, rest = unitSeconds[rest[0]], rest[1:]
		}
		n, err := strconv.ParseFloat(digits, 64)
		total += n * unit
		ok = err == nil && unit != 0 && total <= math.MaxInt32 && !strings.HasSuffix(digits, ".") &&
			(unit == 1 || !strings.Contains(digits, "."))
	}
	if !ok {
		return "", fmt.Errorf("%q is not a time such as 30, 5m or 1h30m", arg)
	}
	return strconv.Itoa(int(total)), nil
}

// timeout is a time or "none", which in ssh leaves room for a later line.
func timeout(arg string) (string, error) {
	if arg == "none" {
		return "", errNoValue
	}
	return seconds(arg)
}

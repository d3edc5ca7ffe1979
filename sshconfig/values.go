package sshconfig

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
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

func compression(arg string) (string, error) {
	if word := strings.ToLower(arg); word == "yes" || word == "no" {
		return word, nil
	}
	return "", fmt.Errorf("%q is not one of yes, no", arg)
}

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

func controlPersist(arg string) (string, error) {
	if word := yesOrNo(arg); (word == "yes" || word == "no") && arg == strings.ToLower(arg) {
		return word, nil
	}
	limit, err := seconds(arg)
	if limit == "0" {
		return "yes", nil
	}
	return limit, err
}

func keystrokeTiming(arg string) (string, error) {
	if word := yesOrNo(arg); (word == "yes" || word == "no") && arg == strings.ToLower(arg) {
		return word, nil
	}
	interval, ok := strings.CutPrefix(arg, "interval:")
	if !ok {
		return "", fmt.Errorf("%q is not one of yes, no, interval:MILLISECONDS", arg)
	}
	n, err := number(interval, 1, 1000)
	if n == 20 {
		return "yes", nil
	}
	return strconv.Itoa(n), err
}

// addKeys gives yes, no, ask or confirm, a lifetime in seconds, or confirm and a lifetime.
func addKeys(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	mode := yesOrNo(args[0])
	if len(args) == 1 && slices.Contains([]string{"yes", "no", "ask", "confirm"}, mode) {
		return []string{mode}, nil
	}
	if len(args) == 2 && mode != "confirm" {
		return nil, errExtra
	}
	life, err := seconds(args[len(args)-1])
	switch {
	case mode == "confirm" && life == "0":
		return []string{mode}, nil
	case mode == "confirm":
		return []string{mode, life}, err
	case life == "0":
		return []string{"yes"}, nil
	}
	return []string{life}, err
}

var variableName = regexp.MustCompile(`^\$(\w+$|\{)`)

func agentPath(arg string) (string, error) {
	if arg[0] == '$' && !variableName.MatchString(arg) {
		return "", fmt.Errorf("%q is not the name of a variable", arg)
	}
	_, err := expander{variables: true}.expand(arg)
	return arg, err
}

// forwardAgent gives yes or no, then the socket if one is named.
func forwardAgent(args []string) ([]string, error) {
	if err := atMost(1, args); err != nil {
		return nil, err
	}
	if word := yesOrNo(args[0]); word == "yes" || word == "no" {
		return []string{word, ""}, nil
	}
	path, err := agentPath(args[0])
	return []string{"yes", path}, err
}

// rekeyLimit gives bytes, then seconds if they are named.
func rekeyLimit(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	values := []string{"0", ""}
	if args[0] != "default" {
		digits := strings.TrimRight(args[0], "bkmgtpeBKMGTPE")
		unit := strings.ToLower(args[0][len(digits):])
		n, err := strconv.ParseFloat(digits, 64)
		n = math.Ldexp(n, 10*strings.Index("bkmgtpe", unit))
		if err != nil || len(unit) > 1 || n != 0 && !(n >= 16 && n < math.MaxInt64) {
			return nil, fmt.Errorf("%q is not a size of 16 bytes or more, such as 512M", args[0])
		}
		values[0] = strconv.FormatInt(int64(n), 10)
	}
	var err error
	if len(args) == 2 && args[1] != "none" {
		values[1], err = seconds(args[1])
	}
	return values, err
}

// escapeChar gives "none" or the character itself.
func escapeChar(arg string) (string, error) {
	switch {
	case arg == "none" || len(arg) == 1:
		return arg, nil
	case len(arg) == 2 && arg[0] == '^' && arg[1] >= '@' && arg[1] < 0x80:
		return string(rune(arg[1] & 31)), nil
	}
	return "", fmt.Errorf("%q is not one character, ^ and a letter, or none", arg)
}

func fileMask(arg string) (string, error) {
	mask, err := strconv.ParseUint(arg[:len(arg)-len(strings.TrimLeft(arg, "01234567"))], 8, 9)
	if err != nil {
		return "", fmt.Errorf("%q is not an octal mask such as 0177", arg)
	}
	return fmt.Sprintf("0%o", mask), nil
}

func tunnelDevice(arg string) (string, error) {
	local, remote, both := strings.Cut(arg, ":")
	if !both {
		remote = "any"
	}
	ends := []string{local, remote}
	for i, end := range ends {
		var err error
		if ends[i] = strings.ToLower(end); ends[i] != "any" {
			if ends[i], err = count(end); err != nil {
				return "", err
			}
		}
	}
	return strings.Join(ends, ":"), nil
}

var classNames = map[int]string{
	0x28: "af11", 0x30: "af12", 0x38: "af13", 0x48: "af21", 0x50: "af22", 0x58: "af23",
	0x68: "af31", 0x70: "af32", 0x78: "af33", 0x88: "af41", 0x90: "af42", 0x98: "af43",
	0x00: "cs0", 0x20: "cs1", 0x40: "cs2", 0x60: "cs3", 0x80: "cs4", 0xa0: "cs5", 0xc0: "cs6", 0xe0: "cs7",
	0xb8: "ef", 0x04: "le", 0x2c: "va",
}

func serviceClass(arg string) (string, error) {
	arg = strings.ToLower(arg)
	if slices.Contains([]string{"none", "lowdelay", "throughput", "reliability"}, arg) {
		return "none", nil
	}
	n, err := number(arg, 0, 255)
	for value, name := range classNames {
		if name == arg || err == nil && value == n {
			return name, nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("%q is not a class such as af21, or a number up to 255", arg)
	}
	return fmt.Sprintf("0x%02x", n), nil
}

// serviceClasses gives the interactive class, then the bulk one.
func serviceClasses(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	return several(serviceClass)([]string{args[0], args[len(args)-1]})
}

func versionAddendum(line string) (string, error) {
	if strings.Contains(line, "\r") {
		return "", errors.New("a carriage return is not allowed")
	}
	return line, nil
}

// logVerbose keeps only the first pattern, as ssh does.
func logVerbose(args []string) ([]string, error) {
	values, err := several(anyText, "none")(args)
	return values[:min(1, len(values))], err
}

func variablePattern(arg string) (string, error) {
	if strings.Contains(arg, "=") {
		return "", fmt.Errorf("%q is not the name of a variable (SetEnv takes NAME=VALUE)", arg)
	}
	return arg, nil
}

func assignments(args []string) ([]string, error) {
	var values []string
	seen := map[string]bool{}
	for _, arg := range args {
		name, _, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not NAME=VALUE", arg)
		}
		if !seen[name] {
			seen[name], values = true, append(values, arg)
		}
	}
	return values, nil
}

var domainName = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)*\.?$`)

func domain(arg string) (string, error) {
	if !domainName.MatchString(arg) {
		return "", fmt.Errorf("%q is not a domain name", arg)
	}
	return strings.TrimSuffix(strings.ToLower(arg), "."), nil
}

func cnameRule(arg string) (string, error) {
	if arg == "*" {
		return "*:*", nil
	}
	if _, to, _ := strings.Cut(arg, ":"); to == "" {
		return "", fmt.Errorf("%q is not SOURCES:TARGETS", arg)
	}
	return lower(arg), nil
}

func channelTimeout(arg string) (string, error) {
	kind, limit, _ := strings.Cut(arg, "=")
	if _, err := seconds(limit); err != nil || kind == "" {
		return "", fmt.Errorf("%q is not TYPE=TIME", arg)
	}
	return arg, nil
}

func hostAndPort(arg string) (string, error) {
	_, port, err := net.SplitHostPort(arg)
	if err == nil && port != "*" {
		_, err = parsePort(port, 1)
	}
	return arg, err
}

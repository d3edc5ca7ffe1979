package authkeys

import (
	"slices"
	"strings"
	"time"
)

// Options are the restrictions in front of a key, each as it is written:
// `restrict`, `from="10.0.0.0/8"`. Names match in any case.
type Options []string

// String returns o as it stands on a line.
func (o Options) String() string { return strings.Join(o, ",") }

// Has reports whether o has the option called name.
func (o Options) Has(name string) bool {
	_, ok := o.Get(name)
	return ok
}

// Get returns the value, without its quotes, of the first option called name.
func (o Options) Get(name string) (value string, ok bool) {
	for _, option := range o {
		if key, value, _ := strings.Cut(option, "="); strings.EqualFold(key, name) {
			value = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
			return strings.ReplaceAll(value, `\"`, `"`), true
		}
	}
	return "", false
}

// Without returns o less the options that have one of names.
func (o Options) Without(names ...string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option string) bool {
		return slices.ContainsFunc(names, Options{option}.Has)
	})
}

// Expiry returns the time of the expiry-time option. Without a Z it is in the
// host's zone, which the file does not name, so it is read as UTC.
func (o Options) Expiry() (time.Time, bool) {
	const layout = "20060102150405"
	value, _ := o.Get("expiry-time")
	value = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(value), "Z"), "UTC")
	if n := len(value); n != 8 && n != 12 && n != 14 {
		return time.Time{}, false
	}
	expiry, err := time.Parse(layout[:len(value)], value)
	return expiry, err == nil
}

// cutOptions splits the options off a line. They end at the first blank outside
// quotes, and only a quote can be escaped.
func cutOptions(line string) (options Options, rest string) {
	start, quoted := 0, false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case strings.HasPrefix(line[i:], `\"`):
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ',':
			options, start = append(options, line[start:i]), i+1
		case c == ' ' || c == '\t':
			return append(options, line[start:i]), line[i:]
		}
	}
	return nil, ""
}

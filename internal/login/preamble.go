package login

import (
	"errors"
	"io"
	"strings"
)

const versionPrefix = "SSH-"

// pastPreamble is a Wire without the text before the version line. x/crypto gives up
// on a line of more than 255 bytes there, where ssh takes 8192.
type pastPreamble struct {
	*Wire
	rest  io.Reader
	found func()
}

func (c *pastPreamble) Read(p []byte) (int, error) {
	if c.rest == nil {
		if err := c.skip(); err != nil {
			return 0, err
		}
		c.found()
		c.rest = io.MultiReader(strings.NewReader(versionPrefix), c.Wire)
	}
	return c.rest.Read(p)
}

func (c *pastPreamble) skip() error {
	start, next := make([]byte, 0, len(versionPrefix)), make([]byte, 1)
	for range maxPreamble {
		switch _, err := io.ReadFull(c.Wire, next); {
		case err != nil:
			return err
		case next[0] == '\n':
			start = start[:0]
		case len(start) < len(versionPrefix):
			if start = append(start, next[0]); string(start) == versionPrefix {
				return nil
			}
		}
	}
	return errors.New("the text before the server's version does not end")
}

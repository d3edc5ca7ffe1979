package nixos

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// Paths travel in the protocol of "nix-store --serve", as with nix-copy-closure,
// but with no wait for each answer. "nix-store --import" would hold each path in
// the host's memory, hash it twice and lose its signatures.
const (
	serveMagic   = 0x390c9deb
	serveVersion = 0x207

	queryPathInfos = 2
	dumpStorePath  = 3
	addToStoreNar  = 9
)

// A message is a row of 64-bit numbers, and of texts that are padded to their size.
type message []byte

func (m message) number(n uint64) message { return binary.LittleEndian.AppendUint64(m, n) }

func (m message) text(text string) message {
	return append(append(m.number(uint64(len(text))), text...), make([]byte, -len(text)&7)...)
}

func (m message) list(texts []string) message {
	m = m.number(uint64(len(texts)))
	for _, text := range texts {
		m = m.text(text)
	}
	return m
}

func greeting() message { return message{}.number(serveMagic).number(serveVersion) }

// A decoder reads messages. After an error it gives only zero values.
type decoder struct {
	*bufio.Reader
	err error
}

func (d *decoder) number() (n uint64) {
	if d.err == nil {
		d.err = binary.Read(d, binary.LittleEndian, &n)
	}
	return n
}

func (d *decoder) text() string {
	var text strings.Builder
	n := int64(d.number())
	_, err := io.CopyN(&text, d, n)
	_, padding := d.Discard(int(-n & 7))
	if d.err = cmp.Or(d.err, err, padding); d.err != nil {
		return ""
	}
	return text.String()
}

func (d *decoder) list() (texts []string) {
	for n := d.number(); n > 0 && d.err == nil; n-- {
		texts = append(texts, d.text())
	}
	return texts
}

// An export reads paths from this computer's store, as the input that makes
// "nix-store --serve --write" add them to another.
type export struct {
	io.Reader
	// size is that of the paths' archives, and answer that of all the other side
	// says if it takes them.
	size   int64
	answer int

	cmd    *exec.Cmd
	stderr bytes.Buffer
}

// startExport takes paths with each after those that it refers to.
func startExport(ctx context.Context, paths []string) (*export, error) {
	request := greeting().number(queryPathInfos).list(paths)
	for _, path := range paths {
		request = request.number(dumpStorePath).text(path)
	}
	e := &export{cmd: exec.CommandContext(ctx, "nix-store", "--serve"), answer: len(greeting()) + 8*len(paths)}
	e.cmd.Stdin, e.cmd.Stderr = bytes.NewReader(request), &e.stderr
	stdout, err := e.cmd.StdoutPipe()
	if err == nil {
		err = e.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	reply := &decoder{Reader: bufio.NewReader(stdout)}
	reply.number()
	reply.number()
	entries := map[string][]io.Reader{}
	for path := reply.text(); path != ""; path = reply.text() {
		deriver, references, _, size := reply.text(), reply.list(), reply.number(), reply.number()
		hash, contentAddress, signatures := reply.text(), reply.text(), reply.list()
		// The zeros say that it is registered now, and was not built there.
		head := message{}.number(addToStoreNar).text(path).text(deriver).text(hash).list(references).
			number(0).number(size).number(0).list(signatures).text(contentAddress)
		entries[path] = []io.Reader{bytes.NewReader(head), io.LimitReader(reply, int64(size))}
		e.size += int64(size)
	}
	parts := []io.Reader{bytes.NewReader(greeting())}
	for _, path := range paths {
		if entries[path] == nil {
			return nil, cmp.Or(e.stop(), fmt.Errorf("reading the store: %w", cmp.Or(reply.err, errors.New(path+" is gone"))))
		}
		parts = append(parts, entries[path]...)
	}
	e.Reader = io.MultiReader(parts...)
	return e, nil
}

// stop ends the export, and returns an error if it had failed by itself.
func (e *export) stop() error {
	_ = e.cmd.Process.Kill()
	if err := e.cmd.Wait(); e.cmd.ProcessState.ExitCode() > 0 || err != nil && bytes.Contains(e.stderr.Bytes(), []byte("error: ")) {
		return fmt.Errorf("reading the store: %w", explained(err, e.stderr.Bytes()))
	}
	return nil
}

// Package spool holds streams of any size in bounded memory.
package spool

import (
	"bytes"
	"io"
	"os"
)

const memoryLimit = 64 << 10

// A Buffer keeps what is written to it: in memory while it is small, and then in
// a private temporary file. The zero value is ready.
type Buffer struct {
	memory []byte
	file   *os.File
	size   int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	if b.file == nil && len(b.memory)+len(p) <= memoryLimit {
		b.memory = append(b.memory, p...)
		b.size += int64(len(p))
		return len(p), nil
	}
	if b.file == nil {
		file, err := os.CreateTemp("", "sshure-")
		if err != nil {
			return 0, err
		}
		// Without a name it goes with the process. Windows refuses, until Close.
		_ = os.Remove(file.Name())
		if _, err := file.Write(b.memory); err != nil {
			file.Close()
			return 0, err
		}
		b.file, b.memory = file, nil
	}
	n, err := b.file.Write(p)
	b.size += int64(n)
	return n, err
}

// ReadAt implements [io.ReaderAt].
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	if b.file != nil {
		return b.file.ReadAt(p, offset)
	}
	return bytes.NewReader(b.memory).ReadAt(p, offset)
}

// Size returns the number of bytes written.
func (b *Buffer) Size() int64 { return b.size }

// Reader returns a reader of all that has been written so far.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// Close frees the buffer.
func (b *Buffer) Close() {
	if b.file != nil {
		b.file.Close()
		_ = os.Remove(b.file.Name())
	}
	*b = Buffer{}
}

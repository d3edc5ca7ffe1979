package report

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"unicode/utf8"
)

// BytesMember writes data of any size as the JSON member name, for
// [View.Members]. JSON strings hold only text, so data that is not UTF-8 has
// U+FFFD there for each stray byte, and is given exactly in name_base64.
func BytesMember(w io.Writer, name string, data *io.SectionReader) error {
	if _, err := io.WriteString(w, `,"`+name+`":"`); err != nil {
		return err
	}
	isText := true
	buf := make([]byte, min(data.Size(), 64<<10))
	for offset := int64(0); offset < data.Size(); {
		n, err := data.ReadAt(buf, offset)
		if err != nil && (n == 0 || !errors.Is(err, io.EOF)) {
			return err
		}
		if offset+int64(n) < data.Size() {
			n = wholeRunes(buf[:n])
		}
		offset += int64(n)
		isText = isText && utf8.Valid(buf[:n])
		quoted, err := marshal(string(buf[:n]))
		if err != nil {
			return err
		}
		if _, err := w.Write(quoted[1 : len(quoted)-1]); err != nil {
			return err
		}
	}
	if !isText {
		_, headErr := io.WriteString(w, `","`+name+`_base64":"`)
		encoder := base64.NewEncoder(base64.StdEncoding, w)
		_, copyErr := io.Copy(encoder, data)
		if err := cmp.Or(headErr, copyErr, encoder.Close()); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, `"`)
	return err
}

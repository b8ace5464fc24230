package parquet

import (
	"io"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
)

// openFile reads a file's footer.
func openFile(content *io.SectionReader) (*pq.File, error) {
	var codecs []compress.Codec
	for code := format.Snappy; code <= format.Lz4Raw; code++ {
		codecs = append(codecs, orEmpty{pq.LookupCompressionCodec(code)})
	}
	return pq.OpenFile(content, content.Size(), pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.FileCompressionCodecs(codecs...))
}

// orEmpty also decodes no bytes, which is what parquet-java writes for a v2 page of nulls alone.
type orEmpty struct{ compress.Codec }

func (c orEmpty) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

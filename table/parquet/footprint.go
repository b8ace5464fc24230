package parquet

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	footerCopies = 6  // A parsed footer was measured at this many times its size in the file.
	valueBytes   = 20 // For each value of a page: its index or offset, the decoded value, and that which waits for the next run.
	levelBytes   = 75 // In the map and the list of a cursor's levels, besides the text.
)

// footerBytes is the memory that a file's footer takes. It is zero for a file that is not whole, which opening reports.
func footerBytes(content *io.SectionReader) float64 {
	var tail [8]byte
	_, err := content.ReadAt(tail[:], content.Size()-int64(len(tail)))
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if err != nil || string(tail[4:]) != "PAR1" || length > content.Size() {
		return 0
	}
	return footerCopies * float64(length)
}

// cursorBound is never below [cursorBytes], and reads nothing.
func cursorBound(chunk *format.ColumnMetaData) float64 {
	return float64(chunk.TotalCompressedSize+chunk.TotalUncompressedSize) + 2*valueBytes*float64(chunk.NumValues)
}

// cursorBytes is the most that a cursor holds of a column's chunk: the dictionary and the largest page. It reads
// the pages' headers, as far as they are sound; decoding reports any damage.
func cursorBytes(content *io.SectionReader, chunk *format.ColumnMetaData) float64 {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	section := io.NewSectionReader(content, start, chunk.TotalCompressedSize)
	buffered := bufio.NewReader(section)
	var dictionary, largest float64
	for {
		var page format.PageHeader
		if thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&page) != nil || page.CompressedPageSize < 0 {
			return dictionary + largest
		}
		values := max(page.DictionaryPageHeader.V.NumValues, page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues)
		bytes := float64(page.CompressedPageSize) + float64(page.UncompressedPageSize) + valueBytes*float64(values)
		if page.Type == format.DictionaryPage {
			dictionary = bytes
		} else {
			largest = max(largest, bytes)
		}
		if _, err := section.Seek(int64(page.CompressedPageSize)-int64(buffered.Buffered()), io.SeekCurrent); err != nil {
			return dictionary + largest
		}
		buffered.Reset(section)
	}
}

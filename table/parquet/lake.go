package parquet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/lake"
)

// A lake's folder keeps the files of earlier versions, so only its log can say which are the table.
const lakeRemedy = "export the table as plain Parquet with the program that wrote it"

// realPath is for a folder that exists.
func realPath(folder string) string {
	absolute, _ := filepath.Abs(folder)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// tableRoot climbs out of the folders of partitions.
func tableRoot(folder string) string {
	root := realPath(folder)
	for strings.Contains(filepath.Base(root), "=") && !isDelta(root) {
		root = filepath.Dir(root)
	}
	return root
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isDelta(root string) bool { return isFolder(filepath.Join(root, lake.DeltaLog)) }

// refuseOtherLakes looks for their logs at a table's root, which may be above the folder. [table.Folder] looks within it.
func refuseOtherLakes(root string) error {
	icebergLog := filepath.Join(strings.TrimSuffix(root, string(filepath.Separator)+"data"), "metadata")
	for _, place := range []string{root, icebergLog} {
		entries, _ := os.ReadDir(place) // Most folders have no Iceberg log.
		for _, entry := range entries {
			if err := lake.Refuse(filepath.Join(place, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// deltaParts lists the files within folder that make up the latest version of the table at root.
func deltaParts(root, folder string, open func(path string) table.Source) (parts table.Parts, err error) {
	parts.Name = folder
	latest, err := readSnapshot(filepath.Join(root, lake.DeltaLog))
	if err == nil {
		parts.Columns, err = latest.columns()
	}
	if err == nil {
		parts.Files, err = latest.parts(root, folder, open)
	}
	if err != nil {
		return parts, fmt.Errorf("%s is a Delta Lake table that cannot be read: %w; %s", folder, err, lakeRemedy)
	}
	return parts, nil
}

// readerFeatures change nothing for this reader, or are refused only where a table uses them.
var readerFeatures = []string{"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "vacuumProtocolCheck", "variantType"}

var numericType = regexp.MustCompile(`^(?:byte|short|integer|long|float|double|decimal\b.*)$`)

func (s *snapshot) columns() (columns []table.Column, err error) {
	const newestProtocol = 3
	if s.protocol.MinReaderVersion > newestProtocol {
		return nil, fmt.Errorf("it needs version %d of the protocol", s.protocol.MinReaderVersion)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(readerFeatures, feature) {
			return nil, fmt.Errorf("it needs the feature %s", words.Quote(feature))
		}
	}
	if cmp.Or(s.metadata.Configuration["delta.columnMapping.mode"], "none") != "none" {
		return nil, errors.New("it uses column mapping, so its files have other names for the columns")
	}
	var schema struct {
		Fields []struct {
			Name string
			Type any // A name, or an object for a nested type.
		}
	}
	if err := json.Unmarshal([]byte(s.metadata.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("its schema is damaged (%w)", err)
	}
	for _, field := range schema.Fields {
		kind, _ := field.Type.(string)
		columns = append(columns, table.Column{Name: field.Name, Text: !numericType.MatchString(kind), Label: isPandasIndex(field.Name), Optional: true})
	}
	return columns, nil
}

func (s *snapshot) parts(root, folder string, open func(path string) table.Source) (parts []table.Part, err error) {
	absolute := realPath(folder)
	for _, address := range slices.Sorted(maps.Keys(s.files)) {
		file := s.files[address]
		name, err := url.PathUnescape(address)
		if err != nil || strings.Contains(address, ":/") || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("its file %s is outside its folder", words.Quote(address))
		}
		within, err := filepath.Rel(absolute, filepath.Join(root, name))
		if err != nil || !filepath.IsLocal(within) {
			continue // It is in another partition.
		} else if file.DeletionVector != nil {
			return nil, fmt.Errorf("rows of %s are deleted by a deletion vector, which REORG TABLE … APPLY (PURGE) would apply", within)
		}
		path, partition := filepath.Join(folder, within), map[string]string{}
		maps.Copy(partition, file.PartitionValues)
		parts = append(parts, table.Part{Path: filepath.ToSlash(within), Size: file.Size, Source: open(path), Partition: partition})
	}
	return parts, nil
}

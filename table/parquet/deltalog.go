package parquet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	pq "github.com/parquet-go/parquet-go"

	"github.com/glmx/glmx/internal/parallel"
)

// An action is a line of a commit or a row of a checkpoint, as Delta Lake's PROTOCOL.md has them.
// Both JSON and Parquet leave out the fields that are not listed here.
type action struct {
	Add      *dataFile `parquet:"add,optional"`
	Remove   *dataFile `parquet:"-"` // Those of a checkpoint have been applied already.
	MetaData *metadata `parquet:"metaData,optional"`
	Protocol *protocol `parquet:"protocol,optional"`
}

type dataFile struct {
	Path            string            `parquet:"path,optional"` // Escaped, as in a URL.
	Size            int64             `parquet:"size,optional"`
	PartitionValues map[string]string `parquet:"partitionValues,optional"`
	DeletionVector  *struct {
		Cardinality int64 `parquet:"cardinality,optional"`
	} `parquet:"deletionVector,optional"`
}

type metadata struct {
	SchemaString  string            `parquet:"schemaString,optional"`
	Configuration map[string]string `parquet:"configuration,optional"`
}

type protocol struct {
	MinReaderVersion int32    `parquet:"minReaderVersion,optional"`
	ReaderFeatures   []string `parquet:"readerFeatures,optional,list"`
}

// A snapshot is one version of a Delta Lake table.
type snapshot struct {
	files    map[string]*dataFile // By path.
	metadata *metadata
	protocol *protocol
}

// apply takes the actions of one version. They are in no order, and a file may be both removed and added.
func (s *snapshot) apply(actions []action) {
	for _, a := range actions {
		if a.Remove != nil {
			delete(s.files, a.Remove.Path)
		}
	}
	for _, a := range actions {
		if a.Add != nil {
			s.files[a.Add.Path] = a.Add
		}
		s.metadata, s.protocol = cmp.Or(a.MetaData, s.metadata), cmp.Or(a.Protocol, s.protocol)
	}
}

// readSnapshot starts from the last whole checkpoint, if there is one, and applies the commits after it.
func readSnapshot(log string) (*snapshot, error) {
	names, err := filesToReplay(log)
	if err != nil {
		return nil, err
	}
	s := &snapshot{files: map[string]*dataFile{}}
	for _, name := range names {
		err := parallel.Guard(func() error {
			actions, err := readActions(filepath.Join(log, name))
			s.apply(actions)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s of its log is missing or damaged (%w)", name, err)
		}
	}
	if s.metadata == nil || s.protocol == nil {
		return nil, errors.New("its log does not describe a table")
	}
	return s, nil
}

// logName matches a commit, or a checkpoint or a part of one, with the version and the number of parts.
var logName = regexp.MustCompile(`^(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)$`)

func filesToReplay(log string) (names []string, err error) {
	entries, err := os.ReadDir(log) // Sorted, and so by version.
	if err != nil {
		return nil, err
	}
	next, last, parts := 0, -1, map[[2]int][]string{}
	for _, entry := range entries {
		match := logName.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		last, _ = strconv.Atoi(match[1])
		if match[2] == "" {
			continue
		}
		count, _ := strconv.Atoi(cmp.Or(match[3], "1"))
		checkpoint := [2]int{last, count}
		if parts[checkpoint] = append(parts[checkpoint], entry.Name()); len(parts[checkpoint]) == count {
			names, next = parts[checkpoint], last+1
		}
	}
	for version := next; version <= min(last, next+len(entries)); version++ { // Any more than that are missing.
		names = append(names, fmt.Sprintf("%020d.json", version))
	}
	return names, nil
}

func readActions(path string) (actions []action, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if filepath.Ext(path) == ".parquet" {
		return pq.Read[action](bytes.NewReader(content), int64(len(content)))
	}
	for lines := json.NewDecoder(bytes.NewReader(content)); ; {
		var a action
		if err := lines.Decode(&a); err == io.EOF {
			return actions, nil
		} else if err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
}

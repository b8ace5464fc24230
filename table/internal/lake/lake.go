// Package lake knows the logs of tables that keep the files of earlier versions, and so cannot be read as folders.
package lake

import (
	"fmt"
	"path/filepath"
	"strings"
)

// DeltaLog is the folder of a Delta Lake table's log.
const DeltaLog = "_delta_log"

var kinds = map[string]string{DeltaLog: "a Delta Lake", ".hoodie": "an Apache Hudi"}

// Refuse returns an error if the file or folder at path is such a log.
func Refuse(path string) error {
	kind := kinds[filepath.Base(path)]
	if strings.HasSuffix(path, ".metadata.json") {
		kind = "an Apache Iceberg"
	}
	if kind == "" {
		return nil
	}
	return fmt.Errorf("%s belongs to %s table, whose files may include deleted rows; "+
		"give a Delta Lake table's own folder, or export the rows as plain Parquet", path, kind)
}

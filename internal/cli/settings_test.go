package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/glmx/glmx/internal/setting"
)

var (
	settingInBraces = regexp.MustCompile(`\{(?:\w+\.[A-Z][^{}]*|[^{}]+\|-[^{}]+)\}`)
	rawFlag         = regexp.MustCompile(`(?:^|\W)--[a-z][a-z0-9-]*(?:$|[^\w])`) // XLA's flags have underscores.
)

// A library is the source outside tests and commands.
type library struct {
	positions *token.FileSet
	files     []*ast.File
}

func parseLibrary(t *testing.T) library {
	t.Helper()
	l := library{positions: token.NewFileSet()}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(l.positions, path, nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "cli" && file.Name.Name != "main" {
			l.files = append(l.files, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// publicNames holds each package.Name and Type.Field that a message could name.
func (l library) publicNames() map[string]bool {
	names := map[string]bool{}
	for _, file := range l.files {
		isInternal := strings.Contains(filepath.ToSlash(l.positions.Position(file.Pos()).Filename), "/internal/")
		if isInternal && file.Name.Name != "install" { // Only the command calls that one.
			continue
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				names[file.Name.Name+"."+node.Name.Name] = true
			case *ast.TypeSpec:
				names[file.Name.Name+"."+node.Name.Name] = true
				if fields, ok := node.Type.(*ast.StructType); ok {
					for _, field := range fields.Fields.List {
						for _, name := range field.Names {
							names[node.Name.Name+"."+name.Name] = true
						}
					}
				}
			}
		}
	}
	return names
}

func addFlags(flags map[string]bool, command *kong.Node) {
	for _, flag := range command.Flags {
		flags["--"+flag.Name], flags["-"+string(flag.Short)] = true, true
	}
	for _, child := range command.Children {
		addFlags(flags, child)
	}
}

// textOf is empty for all but a string literal.
func textOf(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		text, _ := strconv.Unquote(literal.Value)
		return text
	}
	return ""
}

func TestMessagesNameRealSettings(t *testing.T) {
	l, flags, checked := parseLibrary(t), map[string]bool{"--state": true}, 0 // That one is glmx-beam's own.
	names := l.publicNames()
	addFlags(flags, kong.Must(new(commands), kong.Vars{"version": ""}).Model.Node)
	for _, file := range l.files {
		for node := range ast.Preorder(file) {
			place, text := l.positions.Position(node.Pos()), textOf(node)
			for _, written := range settingInBraces.FindAllString(text, -1) {
				spelt := setting.Flatten(setting.Errorf("%s", setting.Phrase(written)))
				if flag, _, _ := strings.Cut(spelt.OnCommandLine, " "); !flags[flag] {
					t.Errorf("%s: %s stands for %q, which is no flag", place, written, flag)
				}
				for _, field := range spelt.Settings {
					if !names[field] {
						t.Errorf("%s: there is no %s", place, field)
					}
				}
				checked++
			}
			if rawFlag.MatchString(settingInBraces.ReplaceAllString(text, "")) {
				t.Errorf("%s: %q names a flag, which a Go caller does not have; use setting.Errorf", place, text)
			}
			if call, ok := node.(*ast.CallExpr); ok && len(call.Args) > 0 {
				maker := types.ExprString(call.Fun)
				for part := range ast.Preorder(call.Args[0]) {
					if (maker == "fmt.Errorf" || maker == "errors.New") && settingInBraces.MatchString(textOf(part)) {
						t.Errorf("%s: %s would print the braces; use setting.Errorf", place, maker)
					}
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("found only %d settings, so the scan misses some", checked)
	}
}

func TestTheCommandSpellsSettingsAsFlags(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "model.json")
	data := file(t, "rows.csv", "x,g,y\n1,a,2\n2,b,1\n3,a,5\n4,b,3\n5,a,9\n")
	if output, err := asProcess(t, "", "fit", data, "--target", "y", "--family", "gaussian", "-o", saved); err != nil {
		t.Fatal(output)
	}
	picture := filepath.Join(t.TempDir(), "picture.svg")
	for want, args := range map[string][]string{
		"--power 1.5":                            {"fit", data, "--target", "y", "--family", "tweedie"},
		"--skip-last 9 leaves nothing":           {"fit", data, "--target", "y", "--skip-last", "9"},
		`--missing "?" if it marks a gap`:        {"predict", saved, file(t, "gap.csv", "x,g\n1,a\n2,a\n?,a\n")},
		"--unseen reference":                     {"predict", saved, file(t, "new.csv", "x,g\n1,c\n")},
		"try --kind residuals":                   {"plot", saved, data, "--kind", "roc", "-o", picture},
		"--kind fit takes 1 column in --columns": {"plot", saved, data, "--kind", "fit", "-o", picture},
	} {
		if output, err := asProcess(t, "", args...); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s says %q, want %q", args[0], output, want)
		}
	}
}

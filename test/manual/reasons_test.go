package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	quotedName = regexp.MustCompile(`^"([A-Z][A-Za-z0-9]+)"$`)
	// The steps of an operation and the causes of a repair are reported as reasons too.
	reasonConstant = regexp.MustCompile(`^([rR]eason|(Reason|reason|Step|Cause)[A-Z]\w*|ConditionTemplatesOutdated)$`)
	firstCell      = regexp.MustCompile("(?m)^\\| `[^|]*")
)

func TestTroubleshootingHasEveryReasonAndNoOther(t *testing.T) {
	var listed []string
	for _, cell := range firstCell.FindAllString(read(t, filepath.Join(root, "docs/troubleshooting.md")), -1) {
		listed = append(listed, strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune("|`, ", r) })...)
	}
	reasons := reasonsIn(parseProduct(t))
	for _, reason := range reasons {
		if !slices.Contains(listed, reason) {
			t.Errorf("docs/troubleshooting.md has no row for %s", reason)
		}
	}
	for _, reason := range listed {
		if !slices.Contains(reasons, reason) {
			t.Errorf("docs/troubleshooting.md has a row for %s, which the source lacks", reason)
		}
	}
}

// reasonsIn finds the constants that are named as reasons, and the literals in a field or a parameter of that name.
func reasonsIn(nodes []ast.Node) (reasons []string) {
	add := func(value ast.Expr) {
		if name := literal(value); name != "" {
			reasons = append(reasons, name)
		}
	}
	positions := reasonParameters(nodes)
	for _, node := range nodes {
		switch n := node.(type) {
		case *ast.ValueSpec:
			for i, value := range n.Values {
				if reasonConstant.MatchString(n.Names[i].Name) {
					add(value)
				} else if stage := literal(value); nameOf(n.Type) == "StageName" {
					reasons = append(reasons, stage+"Completed", stage+"Skipped")
				} else if table, ok := value.(*ast.CompositeLit); ok && n.Names[i].Name == "pressures" {
					for _, entry := range table.Elts {
						reasons = append(reasons, strings.TrimPrefix(nameOf(entry.(*ast.KeyValueExpr).Key), "Node"))
					}
				}
			}
		case *ast.KeyValueExpr:
			if strings.EqualFold(nameOf(n.Key), "reason") {
				add(n.Value)
			}
		case *ast.CallExpr:
			for i, arg := range n.Args {
				if slices.Contains(positions[nameOf(n.Fun)], i) {
					add(arg)
				}
			}
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

// reasonParameters tells, by a function's name, where it takes a reason.
func reasonParameters(nodes []ast.Node) map[string][]int {
	positions := map[string][]int{}
	for _, node := range nodes {
		if f, ok := node.(*ast.FuncDecl); ok {
			var names []string
			for _, field := range f.Type.Params.List {
				for _, name := range field.Names {
					names = append(names, name.Name)
				}
			}
			positions[f.Name.Name] = append(positions[f.Name.Name], slices.Index(names, "reason"))
		}
	}
	return positions
}

func literal(e ast.Expr) string {
	if l, ok := e.(*ast.BasicLit); ok && quotedName.MatchString(l.Value) {
		return strings.Trim(l.Value, `"`)
	}
	return ""
}

func nameOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func parseProduct(t *testing.T) (nodes []ast.Node) {
	for _, dir := range []string{"api", "controllers", "internal"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				nodes = slices.AppendSeq(nodes, ast.Preorder(file))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return nodes
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"caravan/internal/httpapi"
	"caravan/internal/testkit"
)

// handlersIn returns, by name, the functions of a package that take or return something of a request.
func handlersIn(t *testing.T, pkg string) map[string]*ast.FuncDecl {
	files, err := filepath.Glob("../../" + strings.TrimPrefix(pkg, "caravan/") + "/*.go")
	testkit.Must(t, err)
	handlers := map[string]*ast.FuncDecl{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		testkit.Must(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && strings.Contains(types.ExprString(f.Type), "*httpapi.Call") {
				handlers[f.Name.Name] = f
			}
		}
	}
	return handlers
}

var queryRead = regexp.MustCompile(`^c\.(?:Query\.Get\(|Query\.Has\(|Query\[|Bool\(|Uint\()"([^"]+)"`)

// parametersRead finds the query parameters that a function names, or one that it calls in its own package.
func parametersRead(handlers map[string]*ast.FuncDecl, name string, seen map[string]bool) (read []string) {
	if handlers[name] == nil || seen[name] {
		return nil
	}
	seen[name] = true
	ast.Inspect(handlers[name], func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			read = append(read, parametersRead(handlers, types.ExprString(node.Fun), seen)...)
		case *ast.IndexExpr:
		default:
			return true
		}
		if match := queryRead.FindStringSubmatch(types.ExprString(node.(ast.Expr))); match != nil {
			read = append(read, match[1])
		}
		return true
	})
	return read
}

func TestARouteDeclaresTheQueryParametersThatItReads(t *testing.T) {
	packages, found := map[string]map[string]*ast.FuncDecl{}, 0
	for _, r := range describedRoutes() {
		if strings.HasPrefix(r.Path, "/v1/internal/") {
			continue
		}
		// Such as caravan/internal/feature/keys.rotateKey.func1, or caravan/internal/feature/jobs.(*handlers).listJobs-fm.
		pkg, symbol, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(r.Handle).Pointer()).Name(), ".")
		if packages[pkg] == nil {
			packages[pkg] = handlersIn(t, pkg)
		}
		declared := slices.Concat(r.Query, []string{"namespace", "region", "pretty"})
		for name := range strings.SplitSeq(strings.TrimSuffix(symbol, "-fm"), ".") {
			for _, parameter := range parametersRead(packages[pkg], name, map[string]bool{}) {
				found++
				if !slices.Contains(declared, parameter) {
					t.Errorf("%s %s reads ?%s: add it to the route's Query", r.Method, r.Path, parameter)
				}
			}
		}
	}
	if found < 50 {
		t.Errorf("only %d reads were found: queryRead no longer matches how handlers read the query", found)
	}
}

func TestARouteThatReadsDeclaresItsAnswer(t *testing.T) {
	for _, r := range describedRoutes() {
		isJSON := r.Traits&(httpapi.Stream|httpapi.ToNode) == 0 && r.Path != "/v1/operator/license"
		if r.Method == httpapi.Get && isJSON && r.Answer == nil && !strings.HasPrefix(r.Path, "/v1/internal/") {
			t.Errorf("GET %s needs an Answer", r.Path)
		}
	}
}

package jobspec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/go-cty-funcs/uuid"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"caravan/internal/spec/syntax"
)

// functions returns what a job file may call.
func functions(source *Source) map[string]function.Function {
	all := map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": sumFunction(),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
		"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
		"regex_replace": stdlib.RegexReplaceFunc, "replace": stdlib.ReplaceFunc, "split": stdlib.SplitFunc,
		"strlen": stdlib.StrlenFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc,
		"trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix), "strcontains": textTest(strings.Contains),

		"chunklist": stdlib.ChunklistFunc, "coalesce": stdlib.CoalesceFunc, "coalescelist": stdlib.CoalesceListFunc,
		"compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "index": stdlib.IndexFunc,
		"keys": stdlib.KeysFunc, "length": stdlib.LengthFunc, "lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc,
		"range": stdlib.RangeFunc, "reverse": reverseFunction(), "setintersection": stdlib.SetIntersectionFunc,
		"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"base64decode": encoding.Base64DecodeFunc, "base64encode": encoding.Base64EncodeFunc, "csvdecode": stdlib.CSVDecodeFunc,
		"jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "urlencode": encoding.URLEncodeFunc,
		"yamldecode": ctyyaml.YAMLDecodeFunc, "yamlencode": ctyyaml.YAMLEncodeFunc,

		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,
		"bcrypt": crypto.BcryptFunc, "md5": crypto.Md5Func, "rsadecrypt": crypto.RsaDecryptFunc, "sha1": crypto.Sha1Func,
		"sha256": crypto.Sha256Func, "sha512": crypto.Sha512Func, "uuidv4": uuid.V4Func, "uuidv5": uuid.V5Func,
		"cidrhost": cidr.HostFunc, "cidrnetmask": cidr.NetmaskFunc, "cidrsubnet": cidr.SubnetFunc, "cidrsubnets": cidr.SubnetsFunc,
		"basename": filesystem.BasenameFunc, "dirname": filesystem.DirnameFunc,

		"can": tryfunc.CanFunc, "try": tryfunc.TryFunc, "convert": typeexpr.ConvertFunc,
		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	}
	for name, f := range fileFunctions(filepath.Dir(source.Name)) {
		all[name] = f
		if source.Sealed {
			all[name] = disabled(f)
		}
	}
	return all
}

// disabled returns a function that takes what f does, and fails.
func disabled(f function.Function) function.Function {
	return function.New(&function.Spec{
		Params: f.Params(), VarParam: f.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) {
			return cty.NilVal, errors.New("filesystem function disabled: " +
				"a server reads no files for a job; run it with the CLI, or put the text in the job")
		},
	})
}

func textFunction(result cty.Type, arguments int, call func(args ...string) (cty.Value, error)) function.Function {
	params := make([]function.Parameter, arguments)
	for i := range params {
		params[i] = function.Parameter{Name: "text", Type: cty.String}
	}
	return function.New(&function.Spec{
		Params: params, Type: function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.AsString()
			}
			return call(texts...)
		},
	})
}

func textTest(test func(text, part string) bool) function.Function {
	return textFunction(cty.Bool, 2, func(args ...string) (cty.Value, error) { return cty.BoolVal(test(args[0], args[1])), nil })
}

// reverseFunction takes a list, as Nomad's manual says, or a string, as Nomad does.
func reverseFunction() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType}}, Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if args[0].Type() == cty.String {
				return stdlib.Reverse(args[0])
			}
			return stdlib.ReverseList(args[0])
		},
	})
}

func sumFunction() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "numbers", Type: cty.List(cty.Number)}}, Type: function.StaticReturnType(cty.Number),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			sum := cty.Zero
			for _, n := range args[0].Elements() {
				if n.IsNull() {
					return cty.NilVal, errors.New("the list holds a null")
				}
				sum = sum.Add(n)
			}
			return sum, nil
		},
	})
}

// fileFunctions look for a relative path in the working folder, as Nomad does, and then beside the job file.
func fileFunctions(jobDir string) map[string]function.Function {
	find := func(path string) string {
		if rest, isHome := strings.CutPrefix(path, "~/"); isHome {
			home, _ := os.UserHomeDir()
			return filepath.Join(home, rest)
		}
		if _, err := os.Stat(path); err != nil && !filepath.IsAbs(path) {
			return filepath.Join(jobDir, path)
		}
		return path
	}
	return map[string]function.Function{
		"abspath": filesystem.AbsPathFunc, "pathexpand": filesystem.PathExpandFunc,
		"file": textFunction(cty.String, 1, func(args ...string) (cty.Value, error) {
			data, err := syntax.ReadFile(find(args[0]))
			if err == nil && !utf8.Valid(data) {
				err = fmt.Errorf("%s is not UTF-8 text; use filebase64 for other files", args[0])
			}
			return cty.StringVal(string(data)), err
		}),
		"filebase64": textFunction(cty.String, 1, func(args ...string) (cty.Value, error) {
			data, err := syntax.ReadFile(find(args[0]))
			return cty.StringVal(base64.StdEncoding.EncodeToString(data)), err
		}),
		"fileexists": textFunction(cty.Bool, 1, func(args ...string) (cty.Value, error) {
			info, err := os.Stat(find(args[0]))
			return cty.BoolVal(err == nil && info.Mode().IsRegular()), nil
		}),
		"fileset": textFunction(cty.Set(cty.String), 2, func(args ...string) (cty.Value, error) {
			return filesystem.MakeFileSetFunc(".").Call([]cty.Value{cty.StringVal(find(args[0])), cty.StringVal(args[1])})
		}),
	}
}

package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"text/template"

	dep "github.com/hashicorp/consul-template/dependency"
	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"

	"caravan/internal/base/codec"
	"caravan/internal/base/sandbox"
)

// The functions that read data run in the agent, so what one rendering asks of them is bounded there.
const (
	maxCalls         = 100_000
	maxArgumentBytes = 16 << 20
)

// Certificate is what pkiCert gives. Older templates reach its fields through Data.
type Certificate struct{ dep.PemEncoded }

// Data returns the certificate's own fields.
func (c Certificate) Data() dep.PemEncoded { return c.PemEncoded }

// passedTypes holds, by name, what a function of Data may take or give.
var passedTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{reflect.TypeFor[any]().String(): reflect.TypeFor[any]()}
	for _, example := range []any{
		"", false, []string{}, &Certificate{}, &nomad.Variable{}, &consul.LeafCert{}, []*consul.CARoot{},
		&dep.Secret{}, &dep.CatalogNode{}, []*dep.CatalogSnippet{}, []*dep.HealthService{}, []*dep.KeyPair{}, []*dep.Node{},
		[]*dep.NomadService{}, []*dep.NomadServicesSnippet{}, []*dep.NomadVarMeta{},
	} {
		types[reflect.TypeOf(example).String()] = reflect.TypeOf(example)
	}
	return types
}()

// signature lets a child check a call's arguments as the function itself would.
type signature struct {
	Name     string
	Takes    []string
	Variadic bool
}

type call struct {
	Name      string
	Arguments []any
}

type reply struct {
	Type  string
	Value []byte
	Error string
}

func signatures(functions template.FuncMap) []signature {
	list := make([]signature, 0, len(functions))
	for name, function := range functions {
		t := reflect.TypeOf(function)
		s := signature{Name: name, Variadic: t.IsVariadic()}
		for i := range t.NumIn() {
			taken := t.In(i)
			if s.Variadic && i == t.NumIn()-1 {
				taken = taken.Elem()
			}
			s.Takes = append(s.Takes, taken.String())
		}
		list = append(list, s)
	}
	return list
}

// proxy returns the function that a child calls in place of the agent's.
func (s signature) proxy(conn *sandbox.Conn) any {
	var takes []reflect.Type
	for _, name := range s.Takes {
		takes = append(takes, passedTypes[name])
	}
	last := len(takes) - 1
	if s.Variadic {
		takes[last] = reflect.SliceOf(takes[last])
	}
	gives := []reflect.Type{reflect.TypeFor[any](), reflect.TypeFor[error]()}
	return reflect.MakeFunc(reflect.FuncOf(takes, gives, s.Variadic), func(in []reflect.Value) []reflect.Value {
		c := &call{Name: s.Name}
		for i, argument := range in {
			if !s.Variadic || i < last {
				c.add(argument)
				continue
			}
			for _, each := range argument.Seq2() {
				c.add(each)
			}
		}
		value, err := c.ask(conn)
		return []reflect.Value{reflect.ValueOf(&value).Elem(), reflect.ValueOf(&err).Elem()}
	}).Interface()
}

func (c *call) add(argument reflect.Value) {
	switch value := argument.Interface().(type) {
	case string, bool, int:
		c.Arguments = append(c.Arguments, value)
	default:
		c.Arguments = append(c.Arguments, fmt.Sprint(value))
	}
}

func (c *call) ask(conn *sandbox.Conn) (any, error) {
	var r reply
	if err := conn.Send(message{Call: c}); err != nil {
		return nil, err
	}
	if err := conn.Receive(&r); err != nil {
		return nil, err
	}
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return r.value()
}

// caller runs a rendering's calls in the agent.
type caller struct {
	functions            template.FuncMap
	calls, argumentBytes int
}

func (c *caller) answer(conn *sandbox.Conn, asked *call) error {
	arguments := make([]reflect.Value, len(asked.Arguments))
	for i, argument := range asked.Arguments {
		switch value := argument.(type) {
		case int64:
			argument = int(value)
		case string:
			c.argumentBytes += len(value)
		}
		arguments[i] = reflect.ValueOf(argument)
	}
	c.calls++
	if c.calls > maxCalls || c.argumentBytes > maxArgumentBytes {
		const reason = "calls the functions that read data beyond the limit of %d times, or %d MiB of arguments"
		return &sandbox.LimitError{Reason: fmt.Sprintf(reason, maxCalls, maxArgumentBytes>>20)}
	}
	r, err := c.call(asked.Name, arguments)
	if err != nil {
		r = reply{Error: err.Error()}
	}
	return conn.Send(r)
}

func (c *caller) call(name string, arguments []reflect.Value) (r reply, err error) {
	defer func() {
		if p := recover(); p != nil { // as text/template does for its own functions
			err = fmt.Errorf("%v", p)
		}
	}()
	results := reflect.ValueOf(c.functions[name]).Call(arguments)
	if len(results) > 1 && !results[1].IsNil() {
		return r, results[1].Interface().(error)
	}
	return replyOf(results[0].Interface())
}

func replyOf(value any) (r reply, err error) {
	r.Type = fmt.Sprintf("%T", value)
	switch _, isSecret := value.(*dep.Secret); {
	case passedTypes[r.Type] == nil:
		err = Refuse("a %s cannot be given to a template; please report this", r.Type)
	case isSecret: // as JSON, so that its numbers keep their digits
		r.Value, err = json.Marshal(value)
	default:
		r.Value, err = codec.Marshal(value)
	}
	return r, err
}

func (r reply) value() (any, error) {
	target := reflect.New(passedTypes[r.Type])
	if secret, isSecret := target.Interface().(**dep.Secret); isSecret {
		decoder := json.NewDecoder(bytes.NewReader(r.Value))
		decoder.UseNumber()
		err := decoder.Decode(secret)
		return *secret, err
	}
	if err := codec.UnmarshalMessage(r.Value, target.Interface()); err != nil {
		return nil, err
	}
	// A variable's items know their variable, which only the library can arrange.
	switch variable, isVariable := target.Elem().Interface().(*nomad.Variable); {
	case !isVariable:
		return target.Elem().Interface(), nil
	case variable == nil:
		return (*dep.NomadVarItems)(nil), nil
	default:
		return &dep.NewNomadVariable(variable).Items, nil
	}
}

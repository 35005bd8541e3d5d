package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// Parse reads a template, and rewrites it so that every output, result of a
// function and turn of a loop passes a guard. The library offers no other way to stop one.
// Each action keeps its line.
func Parse(source, left, right string) (*Template, error) {
	trees, tree := map[string]*parse.Tree{}, parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, left, right, trees); err != nil {
		return nil, explain("parse: "+err.Error(), false)
	}
	w := &rewriter{source: source, line: 1}
	w.action(0, "_step")
	w.list(tree.Root)
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		if name != "" {
			w.action(0, "define "+strconv.Quote(name))
			w.action(0, "_enter")
			w.list(trees[name].Root)
			w.action(0, "_leave")
			w.action(0, "end")
		}
	}
	return &Template{Source: source, guarded: w.out.String(), texts: w.texts}, nil
}

type rewriter struct {
	source  string
	out     strings.Builder
	texts   []string
	line    int // of out
	scanned int // how much of source has been looked at
	newline int // line breaks in that part
}

// action writes an action on the line that a position of the source has, or a later one.
func (w *rewriter) action(at parse.Pos, text string) {
	if int(at) > w.scanned {
		w.newline, w.scanned = w.newline+strings.Count(w.source[w.scanned:at], "\n"), int(at)
	}
	behind := max(0, w.newline+1-w.line)
	w.out.WriteString("{{" + strings.Repeat("\n", behind) + " " + text + " }}")
	w.line += behind + strings.Count(text, "\n")
}

func (w *rewriter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			w.action(0, "_text "+strconv.Itoa(len(w.texts)))
			w.texts = append(w.texts, string(n.Text))
		case *parse.ActionNode:
			if len(n.Pipe.Decl) > 0 {
				w.action(n.Pos, guarded(n.Pipe))
			} else {
				w.action(n.Pos, guarded(n.Pipe)+" | _emit")
			}
		case *parse.IfNode:
			w.branch("if", &n.BranchNode)
		case *parse.WithNode:
			w.branch("with", &n.BranchNode)
		case *parse.RangeNode:
			w.branch("range", &n.BranchNode)
		case *parse.TemplateNode:
			call := "template " + strconv.Quote(n.Name)
			if n.Pipe != nil {
				call += " " + guarded(n.Pipe)
			}
			w.action(n.Pos, call)
		case *parse.BreakNode:
			w.action(n.Pos, "break")
		case *parse.ContinueNode:
			w.action(n.Pos, "continue")
		}
	}
}

func (w *rewriter) branch(keyword string, n *parse.BranchNode) {
	if w.action(n.Pos, keyword+" "+guarded(n.Pipe)); keyword == "range" {
		w.action(0, "_step")
	}
	if w.list(n.List); n.ElseList != nil {
		w.action(0, "else")
		w.list(n.ElseList)
	}
	w.action(0, "end")
}

// keep is the guard that follows each call of a function.
const keep = "_keep"

func guarded(pipe *parse.PipeNode) string {
	guardCalls(pipe)
	return pipe.String()
}

func guardCalls(node parse.Node) {
	switch n := node.(type) {
	case *parse.ChainNode:
		guardCalls(n.Node)
	case *parse.PipeNode:
		var commands []*parse.CommandNode
		for _, command := range n.Cmds {
			for _, argument := range command.Args {
				guardCalls(argument)
			}
			if commands = append(commands, command); command.Args[0].Type() == parse.NodeIdentifier {
				commands = append(commands, &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier(keep)}})
			}
		}
		n.Cmds = commands
	}
}

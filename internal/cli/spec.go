package cli

import (
	"caravan/internal/spec/syntax"
)

// readSpec fills a struct from a small file in HCL or JSON, and returns its problems with their lines.
// If the file holds one block named wrapper, its content is read, and its label returned.
func (c *call) readSpec(name, wrapper string, into any) (label string, err error) {
	data, err := c.readInput(name)
	if err != nil {
		return "", err
	}
	return decodeSpec(name, data, wrapper, into)
}

func decodeSpec(name string, data []byte, wrapper string, into any) (label string, err error) {
	text, problems := syntax.Clean(name, data)
	if problems != nil {
		return "", problems
	}
	body, problems := syntax.Parse(name, text)
	if problems != nil {
		return "", problems
	}
	if len(body) == 1 && body[0].Key == wrapper && len(body[0].Labels) == 1 {
		label, body = body[0].Labels[0], body[0].Body()
	}
	d := syntax.Decoder{GoNames: true}
	d.Decode(body, into)
	d.Problems.Quote(name, text)
	return label, d.Problems.Err()
}

// starterCommand makes a command that writes an example file, in HCL or JSON.
func starterCommand(starter, usualName, kind string) func(*call) func() error {
	return func(c *call) func() error {
		format, asJSON := c.flags.String("out", "hcl", "<hcl|json> The file's format"), c.boolFlag("json", "")
		quiet := c.boolFlag("quiet", "Print nothing")
		subtype := c.textFlag("type", "")
		return func() error {
			if *subtype == "csi" && starter == "volume" {
				starter = "csi"
			}
			if *asJSON {
				*format = "json"
			}
			return c.writeStarter(starter+"."+*format, usualName+"."+*format, kind, *quiet)
		}
	}
}

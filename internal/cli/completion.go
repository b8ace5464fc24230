package cli

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Examples:

	source <(glmx completion bash)
	glmx completion fish | source`
}

// completions lists what may follow a command: its subcommands, the choices of its arguments, and its flags.
func completions(command *kong.Node) (all []string) {
	for _, child := range command.Children {
		if all = append(all, child.Name); command.Parent != nil {
			all = append(all, completions(child)...)
		}
	}
	for _, argument := range command.Positional {
		if argument.Enum != "" {
			all = append(all, argument.EnumSlice()...)
		}
	}
	for _, flag := range command.Flags {
		if !flag.Hidden {
			all = append(all, "--"+flag.Name)
		}
	}
	return all
}

func (s *completionCommand) Run(call *kong.Context, c *console) error {
	root := call.Model.Node
	var script strings.Builder
	if s.Shell == "fish" {
		fmt.Fprintf(&script, "complete -c glmx -n __fish_use_subcommand -f -a '%s'\n", strings.Join(completions(root), " "))
		for _, command := range root.Children {
			fmt.Fprintf(&script, "complete -c glmx -n '__fish_seen_subcommand_from %s' -a '%s'\n", command.Name, strings.Join(completions(command), " "))
		}
	} else {
		if s.Shell == "zsh" {
			script.WriteString("autoload -U +X bashcompinit && bashcompinit\n")
		}
		script.WriteString("_glmx() {\n  local choices word=${COMP_WORDS[COMP_CWORD]}\n  case $COMP_CWORD:${COMP_WORDS[1]} in\n")
		fmt.Fprintf(&script, "    1:*) choices='%s' ;;\n", strings.Join(completions(root), " "))
		for _, command := range root.Children {
			guard := ""
			if len(command.Children) == 0 && command.Positional[0].Enum == "" {
				guard = "[[ $word == -* ]] && " // Otherwise a file is wanted.
			}
			fmt.Fprintf(&script, "    *:%s) %schoices='%s' ;;\n", command.Name, guard, strings.Join(completions(command), " "))
		}
		script.WriteString("  esac\n  COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\ncomplete -o default -F _glmx glmx\n")
	}
	_, err := fmt.Fprint(c.out, script.String())
	return err
}

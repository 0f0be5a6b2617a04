"""`clscope completion`."""

import click
from click.shell_completion import shell_complete


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes clscope's commands and options in a shell.

    \b
    bash:  eval "$(clscope completion bash)"     in ~/.bashrc
    zsh:   eval "$(clscope completion zsh)"      in ~/.zshrc
    fish:  clscope completion fish | source      in ~/.config/fish/config.fish
    """
    group = ctx.find_root().command
    ctx.exit(shell_complete(group, {}, "clscope", "_CLSCOPE_COMPLETE", f"{shell}_source"))

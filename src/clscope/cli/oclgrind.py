"""`clscope oclgrind`."""

import click


class OclgrindCommand(click.Command):
    """Its words follow Oclgrind's rules, not click's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = args
        return []

    def invoke(self, ctx: click.Context) -> None:
        from clscope.tools.oclgrind.commands import main

        ctx.exit(main(self.name or "", ctx.meta["words"]))

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """For completion in the shell."""
        from clscope.tools.oclgrind.flags import FLAGS

        return [
            click.Option([flag.name], is_flag=not flag.value, help=flag.help)
            for flag in FLAGS
            if flag.only in ("", self.name)
        ] + [click.Argument(["operands"], nargs=-1, type=click.Path())]


command = OclgrindCommand("oclgrind", help="Run a program with Oclgrind's flags and reports.")

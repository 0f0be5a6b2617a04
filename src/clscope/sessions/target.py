"""Turns a session on a command line into a program that any command can run."""

import contextlib
from collections.abc import Iterator, Sequence

from clscope.errors import ClscopeError
from clscope.launcher.program import HostCommand
from clscope.sessions.formats import is_session, load
from clscope.settings import Settings
from clscope.system.processes import module_command

_FLAGS = {"-k": "-k", "-c": "-c", "--configuration": "-c"}


@contextlib.contextmanager
def program_for(
    words: Sequence[str],
    settings: Settings | None = None,
    *,
    kernels: Sequence[str] = (),
    configurations: Sequence[str] = (),
    device: str = "",
    build_options: str = "",
) -> Iterator[HostCommand]:
    """The program that `words` name: the user's own, or one that runs the session they name.

    `settings` are those that our device will get. On another runtime, `device` picks one by its
    name, and `build_options` are added to the session's.
    """
    if not is_session(words[0]):
        if kernels or configurations:
            raise ClscopeError(
                f"-k and -c pick from a session, and {words[0]} is not one",
                "--kernel picks among the kernels of a program",
            )
        yield HostCommand(words)
        return

    from clscope.sessions.plan.planning import planned

    chosen = {"-k": list(kernels), "-c": list(configurations)}
    rest = iter(words[1:])
    for word in rest:
        value = next(rest, None)
        if word not in _FLAGS or value is None:
            raise ClscopeError(f"`{word}` cannot follow a session", "put options before it")
        chosen[_FLAGS[word]].append(value)
    shown = [word for flag, values in chosen.items() for value in values for word in (flag, value)]
    session = load(words[0], f"{build_options} {settings.build_options if settings else ''}")
    with planned(
        session, chosen["-k"], chosen["-c"], settings=settings, options=build_options
    ) as plan:
        yield HostCommand(
            host_command(plan.job_file, "--device", device),
            shown=(words[0], *shown),
            device=session.device,
        )


def host_command(*arguments: object) -> list[str]:
    """The command line of the program that runs a session's trials: see `sessions.host`."""
    return module_command("clscope.sessions.host", *arguments)

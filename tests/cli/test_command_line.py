import os
import subprocess
import sys
import sysconfig

import pytest
from click.shell_completion import ShellComplete
from support import clscope

from clscope.cli import COMMANDS
from clscope.cli.group import group


def modules_after(code):
    script = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stderr.split())


def test_help_imports_no_command():
    modules = modules_after("from clscope.cli import main; sys.argv[1:] = ['--help']; main()")
    assert not modules & {"rich", "numpy", "clscope.cli.check", "clscope.launcher"}


def test_the_device_starts_without_numpy():
    assert "numpy" not in modules_after("import clscope.device.__main__")


def test_importing_the_package_and_the_plugin_loads_nothing_else():
    modules = {name for name in modules_after("import clscope.pytest_plugin") if "clscope" in name}
    assert modules == {"clscope", "clscope.errors", "clscope.pytest_plugin"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_described(name):
    assert group.get_command(None, name).help


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_completes_its_first_option(name):
    completer = ShellComplete(group, {}, "clscope", "_CLSCOPE_COMPLETE")
    assert "--help" in [each.value for each in completer.get_completions([name], "--")]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("chekc", "Did you mean 'check'?"),
        ("check", "PROGRAM"),
        ("compile", "FILE.cl"),
        ("check --checks memroy true", "`memroy` is not a check"),
        ("check --launch 0 true", "launches count from 1"),
        ("check --kernel-timeout nan true", "seconds above 0"),
        ("check --device-limits x true", "--device-limits"),
        ("check --suppressions absent.toml true", "cannot read absent.toml"),
        ("check no-such-program", "no such program"),
        ("check k.cl", "it is a kernel"),
        ("check app.py", "python app.py"),
        ("check ./script", "its first line"),
        ("check --json app.py cat app.py", "will not write the json output to app.py"),
        ("check --json app.py true", "it would replace a source file"),
        ("check --log-file app.py true", "it would replace a source file"),
        ("check --sarif out --html ./out true", "it would replace the sarif output"),
        ("check --gen-suppressions app.py true", "app.py is not valid TOML"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(tmp_path, arguments, said):
    (tmp_path / "app.py").write_text("print(1)\n")
    (tmp_path / "script").write_text("#!/no/such/shell\n")
    (tmp_path / "script").chmod(0o755)
    run = clscope(*arguments.split(), cwd=tmp_path)
    assert run.returncode == 2
    assert said in run.stderr and "Traceback" not in run.stderr
    assert (tmp_path / "app.py").read_text() == "print(1)\n"


def test_another_platform_is_refused():
    script = "import sys; from clscope.cli import main; sys.platform = 'darwin'; main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "check", "x"], capture_output=True, text=True
    )
    assert run.returncode == 2 and "Linux" in run.stderr and "darwin" in run.stderr


def test_bash_completes_commands_options_and_checks():
    script = """
        eval "$(clscope completion bash)"
        offer() {
            COMP_WORDS=(clscope "$@") COMP_CWORD=$# COMPREPLY=()
            _clscope_completion clscope
            echo "${COMPREPLY[*]}"
        }
        offer doc; offer check --sa; offer check --checks memory,ra
    """
    path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    output = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    command, option, checks = output.decode().splitlines()
    assert (command, checks) == ("doctor", "memory,races") and "--sarif" in option.split()


def test_the_cache_is_shown_and_cleared(tmp_path):
    env = {"CLSCOPE_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    fill = "from clscope.toolchain import cache; cache.entry('a', lambda folder: None)"
    subprocess.run([sys.executable, "-c", fill], env=os.environ | env, check=True)
    shown = clscope("cache", env=env | {"CLSCOPE_CACHE_SIZE": 7}).stdout
    assert str(tmp_path) in shown and "1 entry" in shown and "7 MB" in shown
    assert "removed 1 entry" in clscope("cache", "clear", env=env).stdout
    assert "0 entries" in clscope("cache", env=env).stdout


def test_an_output_replaces_an_earlier_one_but_no_program(tmp_path):
    (tmp_path / "app").write_bytes(b"\x7fELF")
    (tmp_path / "out.json").write_text("old")
    assert (
        "would replace a program" in clscope("check", "--json", "app", "true", cwd=tmp_path).stderr
    )
    assert (tmp_path / "app").read_bytes() == b"\x7fELF"
    clscope("check", "--json", "out.json", "true", cwd=tmp_path)
    assert '"findings"' in (tmp_path / "out.json").read_text()


def test_a_dash_is_standard_output(tmp_path):
    assert '"findings"' in clscope("check", "--json", "-", "true", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())

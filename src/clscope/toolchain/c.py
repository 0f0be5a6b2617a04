"""Builds clscope's own C, on first use, into the cache."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from clscope.charsets import encode_text
from clscope.system.machine import TARGET_TRIPLE, processor_identity
from clscope.toolchain import cache, holds, tools

_FLAGS = ("-std=gnu17", "-O2", "-g", "-gdwarf-4", "-fPIC", "-Wall", "-Wextra", "-Werror")
# For clscope's own tests, with libasan preloaded. Stacks are left out, since the runtime switches
# them behind the sanitizer's back.
_SANITIZE = ("-fsanitize=address", "-mllvm", "-asan-stack=0")
_LIBC_HEADERS = ("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any")
_OLDEST_GLIBC_MINOR = 28


def host_flags() -> list[str]:
    """What clang needs to compile C for this machine with no system headers installed."""
    library = tools.zig_directory() / "lib"
    folders = [library / "include", *(library / "libc/include" / name for name in _LIBC_HEADERS)]
    return [
        f"--target={TARGET_TRIPLE}",
        "-nostdinc",
        f"-D__GLIBC_MINOR__={_OLDEST_GLIBC_MINOR}",
        *(f"-isystem{folder}" for folder in folders),
    ]


def shared_library(
    name: str,
    sources: Sequence[Path],
    generated: Mapping[str, str] = MappingProxyType({}),
    flags: Sequence[str] = (),
    *,
    link_flags: Sequence[str] = (),
    header_folders: Sequence[Path] = (),
) -> Path:
    """The path of `lib<name>.so`; a name with ".so" in it is used as it is.

    `generated` holds more files by name: all can be included, and those that end in ".c" or ".S"
    are compiled. A header that `sources` include must be generated, lie beside one of them,
    or be in `header_folders`.

    The file stays for as long as this process lives, since its children may load it at any time.
    """
    if os.environ.get("CLSCOPE_SANITIZE") == "address":
        flags, link_flags = (*flags, *_SANITIZE), (*link_flags, "-z", "undefs")
    file_name = name if ".so" in name else f"lib{name}.so"
    folders = list(dict.fromkeys([*(s.absolute().parent for s in sources), *header_folders]))
    headers = [header for folder in folders for header in sorted(folder.glob("*.h"))]
    key = cache.content_key(
        repr((file_name, _FLAGS, tuple(flags), tuple(link_flags), sorted(generated.items()))),
        processor_identity() if any(flag.endswith("=native") for flag in flags) else "",
        *(part for path in (*sources, *headers) for part in (os.fspath(path), path.read_bytes())),
    )

    def build(folder: Path) -> None:
        from concurrent.futures import ThreadPoolExecutor

        for generated_name, text in generated.items():
            (folder / generated_name).write_bytes(encode_text(text))
        units = [os.path.abspath(source) for source in sources]
        units += [unit for unit in generated if unit.endswith((".c", ".S"))]
        objects = [folder / f"{number}.o" for number in range(len(units))]
        common = [*host_flags(), *_FLAGS, "-I.", *(f"-I{path}" for path in folders), *flags]

        def compile_unit(unit: str, output: Path) -> None:
            tools.checked_clang([*common, "-c", unit, "-o", output], cwd=folder)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(compile_unit, units, objects))
        tools.link_shared(objects, folder / file_name, link_flags)
        for path in objects:
            path.unlink()

    entry = cache.entry(key, build)
    holds.acquire(entry)
    return entry / file_name

"""Tells the headers of SYCL and of C++ from the user's own files."""

import re

_FOLDERS = re.compile(
    r"/include/(sycl|CL|oneapi|c\+\+|hip)/|/lib/clang/\d+/include/|^/usr/include/"
)


def is_library_header(path: str) -> bool:
    return bool(_FOLDERS.search(path))

"""Tells the headers of SYCL and of C++ from the user's own files."""

import re

LIBRARY_HEADERS = re.compile(
    r"/include/(sycl|CL|oneapi|hip|([\w-]+/)?c\+\+)/|/lib/clang/\d+/include/"
)


def is_library_header(path: str) -> bool:
    return bool(LIBRARY_HEADERS.search(path))

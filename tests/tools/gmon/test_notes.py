"""What `clscope gmon` says of threads and libraries, whose work a gmon file misses."""

import os

import pytest
from support import needs
from support.binaries import run

from clscope.binary.sources import SourceFinder
from clscope.errors import ClscopeError
from clscope.tools.gmon.build import Detail, build
from clscope.tools.gmon.program import ProfiledProgram

WORK = """
void tick(void) {}
void *work(void *unused) { for (int i = 0; i < 1000; i++) tick(); return 0; }
"""
ALONE = "int main() { work(0); }"
PTHREADS = """#include <pthread.h>
int main() { pthread_t t; pthread_create(&t, 0, work, 0); work(0); pthread_join(t, 0); }
"""
STD_THREAD = """#include <thread>
int main() { std::thread t(work, nullptr); work(0); t.join(); }
"""
OPENMP = """int main() {
#pragma omp parallel for
for (int i = 0; i < 2; i++) work(0);
}
"""
LOADER = """#include <dlfcn.h>
int main() {
    void *(*work)(void *) = dlsym(dlopen("./work.so", RTLD_LAZY), "work");
    for (int i = 0; i < 3; i++) work(0);
}
"""


def compile_(folder, output, source, *flags, compiler="cc"):
    (folder / f"{output}.c").write_text(source)
    run(needs(compiler), *flags, f"{output}.c", "-o", output, cwd=folder)


def profile_of(folder, name="app", **variables):
    run("./app", cwd=folder, env=os.environ | variables)
    app = folder / name
    return build(ProfiledProgram(app), [folder / "gmon.out"], SourceFinder(app), Detail(listings=0))


def notes(profile):
    return {note.topic: note.text for note in profile.notes}


@pytest.mark.parametrize(
    ("main", "compiler", "flags", "warns"),
    [
        (PTHREADS, "cc", "-pthread", True),
        (PTHREADS, "cc", "-pthread -static", True),
        (STD_THREAD, "g++", "-pthread", True),
        (ALONE, "cc", "-pthread -fopenmp", False),
        (ALONE, "cc", "-static", False),
    ],
    ids=["pthreads", "static pthreads", "std::thread", "only the flags", "static alone"],
)
def test_warns_of_lost_calls_only_with_threads(tmp_path, main, compiler, flags, warns):
    compile_(tmp_path, "app", WORK + main, "-pg", *flags.split(), compiler=compiler)
    assert ("call counts are too low" in notes(profile_of(tmp_path)).get("threads", "")) == warns


def test_the_advice_for_openmp_gives_exact_counts(tmp_path):
    compile_(tmp_path, "app", WORK + OPENMP, "-pg", "-fopenmp")
    profile = profile_of(tmp_path, OMP_NUM_THREADS="1")
    assert "OMP_NUM_THREADS=1" in notes(profile)["threads"]
    assert next(each.calls for each in profile.functions if each.name == "tick") == 2000


def test_work_in_a_loaded_library_is_not_blamed_on_the_build(tmp_path):
    compile_(tmp_path, "work.so", WORK, "-pg", "-shared", "-fPIC")
    compile_(tmp_path, "app", LOADER, "-pg")
    found = notes(profile_of(tmp_path))
    assert "not compiled" not in found["no-calls"]
    assert "dlopen" in found["shared-libraries"]
    assert "(3 in all)" in found["shared-libraries"]
    assert "-static" not in found["shared-libraries"]
    with pytest.raises(ClscopeError, match="is a shared library"):
        profile_of(tmp_path, "work.so")


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_a_program_that_was_only_linked_with_pg_is_told_so(tmp_path, linking):
    compile_(tmp_path, "app.o", WORK + ALONE, "-c", "-fPIE")
    run(needs("cc"), "-pg", linking, "app.o", "-o", "app", cwd=tmp_path)
    assert "not compiled with -pg" in notes(profile_of(tmp_path))["no-calls"]

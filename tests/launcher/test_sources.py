"""Which files are compared with a program's source."""

from clscope.launcher.sources import with_sources
from clscope.settings import Settings


def test_a_kernel_that_the_command_names_may_have_any_suffix(tmp_path):
    (tmp_path / "blur.txt").write_text("__kernel void blur(void) {}")
    (tmp_path / "pixels.dat").write_bytes(b"kernel\0\1")
    (tmp_path / "sizes.csv").write_text("1,2")
    command = ["./app", "--source=blur.txt", "pixels.dat", "sizes.csv"]
    paths = with_sources(Settings(), command, str(tmp_path)).source_paths
    assert paths == (str(tmp_path / "blur.txt"), str(tmp_path))

"""Finding sources after a move."""

from clscope.binary.sources import SourceFinder


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_the_longest_tail_of_the_path_wins(tmp_path):
    write(tmp_path / "bin/util.c", b"wrong")
    write(tmp_path / "solver/util.c", b"right")
    assert SourceFinder(tmp_path / "bin/app").find("/build/solver/util.c").text == "right"


def test_looks_below_a_source_folder_but_does_not_choose_between_equals(tmp_path):
    for name in ("a/deep/one.c", "a/two.c", "b/two.c"):
        write(tmp_path / name, name.encode())
    finder = SourceFinder(None, [tmp_path])
    assert finder.find("/build/one.c").text == "a/deep/one.c"
    assert finder.find("/build/two.c").text is None


def test_a_path_map_matches_whole_folders(tmp_path):
    write(tmp_path / "new/x.c", b"\xef\xbb\xbfone\r\ntwo\r\n")
    finder = SourceFinder(None, path_map=[("/build/app/", str(tmp_path / "new"))])
    assert finder.find("/build/app/x.c").text == "one\ntwo\n"
    assert finder.find("/build/app2/x.c").searched == ("/build/app2/x.c",)

"""What variables hold, however their files were saved."""

import numpy as np
import pytest
from PIL import Image
from support.sessions import ADD_SESSION, inputs_of, write_session

from clscope import ClscopeError

NUMBERS = [1.5, -2.25, 1234.5, 4.0]
STRUCT = """
typedef struct { char tag; float3 at; struct { short n; double w[2]; } inner; } Body;
struct Pair { float mass, speed; };
"""


def content(folder, keys, type="float"):
    text = f"""
        format = 1
        source = "kernel.cl"
        configurations.k = {{ kernel = "k", global = 1 }}
        variables.x = {{ {keys} }}
    """
    source = f"{STRUCT} kernel void k(global {type} *x) {{}}"
    return inputs_of(write_session(folder, text, source))[1]["x"]


@pytest.mark.parametrize(
    "data",
    [
        b"1.5,-2.25\n1234.5,4\n",
        b"\xef\xbb\xbf1.5,-2.25\r\n1234.5,4\r\n\r\n",
        "1.5\t-2.25\r\n1234.5\t4\r\n".encode("utf-16"),
        b"x;y\r\n1,5;-2,25\r\n1.234,5;4\r\n;\r\n",
        b"sep=;\n1.5;-2.25;\n1234.5;4;\n",
        b'Measured in 2024,\n,\nleft,right\n"1.5","-2.25"\n\n"1,234.5",4.0E+00\n',
        b"value\n1,5\n-2,25\n1234,5\n4\n",
        b"name,x,y,note\niron,1.5,-2.25,checked\ntin,1234.5,4,\n",
        b",0,1\n0,1.5,-2.25\n1,1234.5,4\n",
        b"x,y\nkg,m/s\n1.5,-2.25\nx,y\nkg,m/s\n1234.5,4\n",
        b"value\r\r\n1.5\r\r\n-2.25\r\r\n1234.5\r\r\n4\r\r\n",
        b'\n1.5\n# a note\n-2.25\n1234.5\n4\n\n""\n',
        b"# from numpy\n  1.5  -2.25\n 1234.5 4\n",
        "1.5, \N{MINUS SIGN}2.25, 1234.5, 4".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "x.csv").write_bytes(data)
    assert content(tmp_path, 'file = "x.csv"').ravel().tolist() == NUMBERS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,5\n", 'x.csv:1: "1,5" may be one number or two'),
        ("1.234;2\n3;4\n", "may group thousands"),
        ("1.0,2x,3\n4,5,6\n", 'x.csv:1: found "2x"'),
        ("1.0,2\n#N/A,3\n", 'x.csv:2: found "#N/A"'),
        ("1.0,,3\n", "an empty cell"),
        ("1.0,2\n3\n4,5\n", "x.csv:2: found 1 cells, expected 2"),
        ("left,right\n", "holds no numbers"),
        ('10\n""\n30\n', "x.csv:2: found an empty cell"),
        ('""\n20\n30\n', "x.csv:1: found an empty cell"),
        ("10\n\n30\n40\n", "x.csv:2: this row is empty"),
        ("mass\n\n20\n30\n", "x.csv:2: this row is empty"),
        ("1.0,2\n,\n5,6\n", "x.csv:2: this row is empty"),
        ("x,y\n1.0,2\n3,\n", "x.csv:3: found 1 cells, expected 2"),
        (",5.0\n1,2\n3,4\n", "x.csv:1: found an empty cell"),
        ("mass\nabout 10\n20\n", "where the values start"),
        ("10\noops\n30\n40\n", "where the values start"),
        ("10\nNA\n30\n40\n", 'x.csv:2: found "NA"'),
        ("id,mass\n,kg\n0,5\n1,6\n", "may hold values or row numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ClscopeError) as caught:
        content(tmp_path, 'file = "x.csv"')
    assert cause in caught.value.message


def test_keys_settle_what_a_table_leaves_open(tmp_path):
    (tmp_path / "x.csv").write_text("1,5\n2,5\n")
    assert content(tmp_path, 'file = "x.csv", decimal = ","').tolist() == [1.5, 2.5]
    assert content(tmp_path, 'file = "x.csv", count = 4').ravel().tolist() == [1, 5, 2, 5]
    (tmp_path / "y.csv").write_text("Name,Mass\niron,18446744073709551615\ntin,7\n")
    masses = content(tmp_path, 'file = "y.csv", column = "mass"', "ulong")
    assert masses.tolist() == [2**64 - 1, 7]


@pytest.mark.parametrize("text", ["10\n\n30\n40\n50\n", "10.0,30\n,\n40,50\n"])
def test_an_empty_row_is_skipped_only_if_the_count_says_so(tmp_path, text):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ClscopeError) as caught:
        content(tmp_path, 'file = "x.csv", count = 5')
    assert "`count = 4`" in caught.value.hint
    assert content(tmp_path, 'file = "x.csv", count = 4').ravel().tolist() == [10, 30, 40, 50]


@pytest.mark.parametrize("units", ["m/s,kg", "[m/s],", "(1/s),(%)", "-,kg"])
def test_headings_name_columns_above_a_row_of_units(tmp_path, units):
    (tmp_path / "x.csv").write_text(f"Mass\nspeed,mass\n{units}\n1,2\n3,4\n")
    assert content(tmp_path, 'file = "x.csv", column = "mass"').tolist() == [2, 4]
    bodies = content(tmp_path, 'file = "x.csv"', "struct Pair")
    assert bodies["mass"].ravel().tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "hint"),
    [("mass,mass\n1,2\n", "`column = 2`"), ("speed,mass\nm/s,1\n1,2\n3,4\n", "put # before")],
)
def test_a_column_that_can_be_read_in_two_ways_is_refused(tmp_path, text, hint):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ClscopeError) as caught:
        content(tmp_path, 'file = "x.csv", column = "mass"')
    assert hint in caught.value.hint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_session_from_a_windows_editor_plans_the_same(tmp_path, encoding):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "b.npy", np.full(64, 2.0))
    path = write_session(tmp_path)
    expected = inputs_of(path)[1]
    text = ADD_SESSION.replace("fill = 2", r"File = 'Data\B.npy'").replace("global", "Global_Size")
    for file, changed in ((path, text), (tmp_path / "kernel.cl", None)):
        file.write_bytes((changed or file.read_text()).replace("\n", "\r\n").encode(encoding))
    assert all(np.array_equal(expected[name], got) for name, got in inputs_of(path)[1].items())


def test_sizes_as_code_builder_wrote_them_mean_one_dimension(tmp_path):
    text = ADD_SESSION.replace("global = 64", "global = [65536, 0, 0]")
    trial, _ = inputs_of(write_session(tmp_path, text.replace("= 32", "= [32, 0, 0]")))
    assert (trial.task.steps[0].global_size, trial.task.steps[0].local_size) == ((65536,), (32,))


def test_a_struct_is_laid_out_as_the_compiler_does(tmp_path):
    fill = "{ tag = -3, at = [1, 2, 3], inner = { n = 7, w = [0.5, 8] } }"
    raw = content(tmp_path, f"count = 2, fill = {fill}", "Body").view(np.uint8).reshape(2, 64)[1]
    assert raw[:1].view("i1") == -3
    assert raw[16:28].view("f4").tolist() == [1, 2, 3]
    assert raw[32:34].view("i2") == 7
    assert raw[40:56].view("f8").tolist() == [0.5, 8]


def test_vectors_of_three_skip_their_padding(tmp_path):
    assert content(tmp_path, "count = 2, range = true", "int3").tolist() == [[0, 1, 2], [3, 4, 5]]


def test_random_values_follow_their_seed_and_bounds(tmp_path):
    def drawn(seed):
        return content(
            tmp_path, f"count = 999, random = {{ low = -5, high = 5, seed = {seed} }}", "int"
        )

    assert set(drawn(1).tolist()) == set(range(-5, 5))
    assert drawn(1).tolist() == drawn(1).tolist() != drawn(2).tolist()
    assert drawn(1)[:4].tolist() == [int(n) % 10 - 5 for n in np.random.PCG64(1).random_raw(4)]


def test_npy_raw_and_picture_files(tmp_path):
    grid = np.arange(6, dtype=">i8").reshape(2, 3)
    np.save(tmp_path / "x.npy", np.asfortranarray(grid))
    assert content(tmp_path, 'file = "x.npy"', "ushort").tolist() == grid.tolist()
    grid.astype("<f4").tofile(tmp_path / "x.raw")
    assert content(tmp_path, 'file = "x.raw"').tolist() == list(range(6))
    Image.new("RGB", (3, 2), (255, 51, 0)).save(tmp_path / "x.png")
    assert np.allclose(
        content(tmp_path, 'file = "x.png"', "float4"), np.tile([1, 0.2, 0, 1], (2, 3, 1))
    )
    np.save(tmp_path / "code.npy", np.array([print], object))
    with pytest.raises(ClscopeError, match="file of numbers"):
        content(tmp_path, 'file = "code.npy"')

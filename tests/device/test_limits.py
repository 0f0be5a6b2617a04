import pytest

from clscope.device.limits import PRESETS, parse
from clscope.errors import ClscopeError
from clscope.vendors.imitating import imitation


@pytest.mark.parametrize(
    "text",
    [
        "amd,local-memory=16K",
        " AMD , Local_Memory = 16 KiB ,",
        "local-memory=1,amd,local-memory=16384",
    ],
)
def test_later_items_win_however_they_are_spelt(text):
    limits = parse(text)
    assert (limits.local_memory, limits.work_group_size) == (16384, 256)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_a_smaller_device(preset):
    assert parse(preset).local_memory < parse("").local_memory


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nvidea", "`nvidea` is not a device limit"),
        ("local-memory", "needs a value"),
        ("local-memory=-4", "not a size"),
        ("local-memory=1.5M", "not a size"),
        ("work-group-size=0", "from 1 to 1024"),
        ("work-group-size=2K", "from 1 to 1024"),
    ],
)
def test_a_bad_limit_is_named(text, words):
    with pytest.raises(ClscopeError, match=words):
        parse(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [("sub-group-size=24", "a power of two"), ("sub-buffer-alignment=64", "from 128 to")],
)
def test_a_limit_that_cannot_be_served_is_refused(text, words):
    with pytest.raises(ClscopeError, match=words):
        parse(text)


def test_limits_that_depend_on_a_given_one_follow_it():
    nvidia = imitation("nvidia")
    limits = parse("image-size=4096,work-group-size=128", nvidia)
    assert (limits.image_height, limits.image_3d_depth) == (4096, 4096)
    assert limits.local_sizes == (128, 128, 64)
    assert parse("global-memory=1M", imitation("mobile")).allocation_size == 1 << 20
    assert parse("work-group-size=1024", imitation("apple")).local_sizes == (1024, 1024, 1024)

import itertools
import random

import pytest

from clscope.device.boxes import Box
from clscope.executor.file_ranges import FileRanges
from clscope.executor.memory import Storage
from clscope.executor.spares import MOST_SPARE_BYTES, Spares


def test_blocks_are_zeroed_aligned_and_apart():
    generator = random.Random(1)
    live = []
    for _ in range(2000):
        storage = Storage(generator.choice([1, 128, 129, 1000, 70_000, (1 << 20) + 1]))
        assert storage.address % 128 == 0 and not any(storage.view(storage.size - 1, 1))
        storage.view(storage.size - 1, 1)[0] = 1
        live.append(storage)
        if generator.random() < 0.8:
            live.pop(generator.randrange(len(live))).free()
    live.sort(key=lambda storage: storage.address)
    assert all(a.address + a.size + 128 <= b.address for a, b in itertools.pairwise(live))
    for storage in live:
        storage.free()


@pytest.mark.parametrize("size", [(1 << 20) + 5, (4 << 20) + 5])
def test_a_spare_block_comes_back_as_a_new_one_would(size):
    old = Storage(size)
    old.populate()
    old.view(0, size)[:] = b"\1" * size
    old.mark_initialized(1, size - 1)
    arena, address = old.arena, old.address
    old.free()
    new = Storage(size)
    assert new.arena is arena and abs(new.address - address) > size
    assert bytes(new.view(0, size)) == bytes(new.shadow_view(0, size)) == bytes(size)
    new.free()


def test_spares_keep_to_their_limit_and_lose_the_oldest():
    discarded, third = [], MOST_SPARE_BYTES // 3
    spares = Spares(lambda size, name: discarded.append(name))
    for name in "abcd":
        spares.keep(third, name)
    spares.keep(MOST_SPARE_BYTES + 1, "huge")
    assert discarded == ["a", "huge"]
    assert [spares.take(size) for size in (third, 1, third)] == ["d", None, "c"]


def test_ranges_of_a_file_never_overlap_and_join_when_freed():
    generator, ranges, live = random.Random(2), FileRanges(), []
    for _ in range(2000):
        size, alignment = generator.randint(1, 40), generator.choice([1, 16])
        offset = ranges.take(size, alignment)
        assert offset % alignment == 0
        assert all(offset + size <= start or start + length <= offset for start, length in live)
        live.append((offset, size))
        if len(live) > 20:
            ranges.free(*live.pop(generator.randrange(len(live))))
    for each in live:
        ranges.free(*each)
    assert ranges.take(10_000, 1) == 0


@pytest.mark.parametrize("seed", range(20))
def test_which_bytes_are_initialized_agrees_with_a_plain_model(seed):
    generator = random.Random(seed)
    size = 24
    storages, models = [Storage(size), Storage(size)], [[False] * size, [False] * size]
    for _ in range(60):
        to, length = generator.randrange(2), generator.randint(1, size)
        start, origin = (generator.randint(0, size - length) for _ in range(2))
        if generator.random() < 0.3:
            storages[to].mark_initialized(start, length)
            models[to][start : start + length] = [True] * length
        else:
            storages[to].copy_from(storages[1 - to], origin, start, length)
            models[to][start : start + length] = models[1 - to][origin : origin + length]
        storages[to].release_shadow()
        assert storages[to].initialized == all(models[to])
        assert list(map(bool, storages[to].shadow_view(0, size))) == models[to]


def test_boxes_overlap_exactly_when_they_share_a_byte():
    generator = random.Random(2)

    def random_box():
        width, rows, slices = (generator.randint(1, 3) for _ in range(3))
        pitch = width + generator.randint(0, 3)
        layer = pitch * (rows + generator.randint(0, 2))
        return Box(generator.randint(0, 20), width, rows, slices, pitch, layer)

    def bytes_of(box):
        return {start + i for start in box.row_starts() for i in range(box.width)}

    for _ in range(3000):
        one, other = random_box(), random_box()
        assert one.overlaps(other) == bool(bytes_of(one) & bytes_of(other))

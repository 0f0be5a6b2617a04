"""Files of `clscope devices --json`, as `--imitate` reads them."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import check, clscope, needs, pocl_runtime, vendors_folder

from clscope.device.abilities import abilities_of
from clscope.device.limits import parse
from clscope.errors import ClscopeError
from clscope.settings import Settings
from clscope.vendors.imitating import imitation
from clscope.vendors.queries import QUERIES

SEVERAL = Path(__file__).parents[1] / "device/data/devices-1.json"
DEVICE = {
    "kind": "gpu",
    "platform": "NVIDIA CUDA",
    "version": "OpenCL 1.2 CUDA",
    "properties": {
        "CL_DEVICE_EXTENSIONS": "cl_khr_fp64 cl_nv_device_attribute_query",
        "CL_DEVICE_MAX_WORK_ITEM_SIZES": [512, 256, 32],
        "CL_DEVICE_WARP_SIZE_NV": 64,
    },
}
TEXT = json.dumps({"format": 1, "devices": [DEVICE]}, indent=2)


def test_an_imitation_of_pocl_answers_as_pocl_does(tmp_path):
    environment = {"OCL_ICD_VENDORS": str(vendors_folder(tmp_path / "vendors", pocl_runtime()))}
    (tmp_path / "saved.json").write_text(clscope("devices", "--json", env=environment).stdout)
    clinfo = [needs("clinfo"), "--raw"]
    real, ours = (
        dict(re.findall(r"\bCL_(\w+)  +(.*)", text))
        for text in (
            subprocess.check_output(clinfo, env=environment, text=True),
            check(*clinfo, flags=["--imitate", tmp_path / "saved.json:pocl"]).stdout,
        )
    )
    # What clscope signs, what it cannot serve in full, and what follows the free memory.
    differ = re.compile(
        "PLATFORM_VERSION|DRIVER_VERSION|EXTENSIONS|FEATURES|SVM|MAX_WORK_|MEM_SIZE|ALLOC|IMAGE"
    )
    names = [name for name in QUERIES if name in real and not differ.search(name)]
    assert len(names) > 30
    assert {name: ours[name] for name in names} == {name: real[name] for name in names}
    assert set(ours["DEVICE_EXTENSIONS"].split()) <= set(real["DEVICE_EXTENSIONS"].split())


def test_vendors_queries_have_the_numbers_in_khronos_header():
    header = Path("/usr/include/CL/cl_ext.h")
    text = header.read_text() if header.exists() else pytest.skip("there is no cl_ext.h")
    for name, code in re.findall(r"#define CL_(\w+) +(0x\w+)", text):
        assert name not in QUERIES or QUERIES[name].code == int(code, 16), name


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.upper().encode(),
        TEXT.lower().encode(),
    ],
    ids=["plain", "windows", "utf-16", "upper", "lower"],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, data):
    (tmp_path / "a:b.json").write_bytes(data)
    device = imitation(str(tmp_path / "a:b.json"))
    limits, abilities = parse("", device), abilities_of(device)
    assert (limits.local_sizes, limits.sub_group_size) == ((512, 256, 32), 64)
    assert limits.private_memory == 512 << 10
    assert abilities.extensions == ("cl_khr_fp64", "cl_nv_device_attribute_query")
    assert device.text("DEVICE_VERSION").startswith("OpenCL 1.2 ")
    settings = Settings(imitate=device)
    assert Settings.from_json(settings.to_json()) == settings


@pytest.mark.parametrize("choice", ["nvidia:1", "NVIDIA:1", "2", "tesla"])
def test_one_of_several_devices_is_chosen_after_a_colon(choice):
    assert imitation(f"{SEVERAL}:{choice}").text("DEVICE_NAME") == "Tesla T4"


@pytest.mark.parametrize(
    ("choice", "words"), [("", "has 3 devices"), (":gpu", "several devices"), (":9", "no devices")]
)
def test_an_unclear_choice_lists_the_clear_ones(choice, words):
    with pytest.raises(ClscopeError, match=words) as raised:
        imitation(f"{SEVERAL}{choice}")
    assert f"{SEVERAL}:nvidia:1 (Tesla T4)" in raised.value.hint


def one(**changes):
    return {"devices": [DEVICE | changes]}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"format": 7, "findings": []}, "is not a list of devices"),
        ({"format": 2, "devices": []}, "has format 2"),
        ({"devices": []}, "lists no device"),
        ({"devices": [3]}, "device 0 is 3, but should be a table"),
        (one(kind="tpu"), "`kind` is 'tpu'"),
        (one(kind="custom"), "of the kind `custom`"),
        (one(memory="8G"), "`memory` is '8G', but should be a whole number"),
        (one(compute_units=-1), "whole number of 32 bits"),
        (one(model=None), "should be a line of text"),
        (one(properties=[]), "should be a table"),
        (one(properties={"CL_DEVICE_LOCAL_MEMSIZE": 1}), "is not a property"),
        (one(properties={"CL_DEVICE_MAX_WORK_ITEM_SIZES": 1}), "should be a list"),
        (one(properties={"CL_DEVICE_MAX_WORK_ITEM_SIZES": [1.5]}), "has an item that is 1.5"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, document, words):
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(ClscopeError, match=words):
        imitation(str(tmp_path / "bad.json"))

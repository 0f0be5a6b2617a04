"""`--imitate`, as a host program meets it."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support import build_c_host, check, clscope, needs

import clscope as library
from clscope.vendors.presets import PRESETS

HOST = [sys.executable, str(Path(__file__).with_name("hosts") / "imitated.py")]
FIRST_RELEASE = Path(__file__).with_name("data")
OVERRUN = "kernel void k(global int *p) { p[1] = 0; }"


def answer(flags, *words, **options):
    run = check(*HOST, *words, flags=flags.split(), **options)
    assert run.stdout, run.stderr
    return json.loads(run.stdout)


def save(path, **device):
    path.write_text(json.dumps({"format": 1, "devices": [device]}))
    return path


@pytest.mark.parametrize(
    ("flags", "types"),
    [("", ["CPU", "GPU"]), ("--imitate gpu", ["GPU"]), ("--imitate CPU", ["CPU"])],
)
def test_the_device_is_found_by_its_type_alone(flags, types):
    assert answer(flags, "types") == [*types, "DEFAULT", "ALL"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_answers_all_that_clinfo_asks(preset):
    run = check(needs("clinfo"), flags=["--imitate", preset])
    assert "Device Name" in run.stdout
    assert ": error " not in run.stdout
    assert "size mismatch" not in run.stdout
    assert "warning" not in run.stderr


def test_gpu_changes_nothing_but_the_type():
    own, gpu = (
        set(check(needs("clinfo"), "--raw", flags=flags).stdout.splitlines())
        for flags in ([], ["--imitate", "gpu"])
    )
    assert [line.split()[1:] for line in gpu - own] == [["CL_DEVICE_TYPE", "CL_DEVICE_TYPE_GPU"]]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--imitate nvidia",
            {
                "platform.name": "NVIDIA CUDA",
                "vendor": "NVIDIA Corporation",
                "vendor_id": 4318,
                "version": "OpenCL 3.0 CUDA",
                "max_work_item_sizes": [1024, 1024, 64],
                "local_mem_size": 49152,
                "max_constant_args": 9,
                "max_parameter_size": 32764,
                "mem_base_addr_align": 4096,
                "compute_capability_major_nv": 9,
                "wavefront_width_amd": None,
                "half_fp_config": 0,
                "max_num_sub_groups": 0,
            },
        ),
        (
            "--imitate nvidia --device-limits local-memory=16K,work-group-size=32 --warp 16",
            {"local_mem_size": 16384, "max_work_item_sizes": [32, 32, 32], "warp_size_nv": 16},
        ),
        (
            "--imitate apple",
            {
                "double_fp_config": 0,
                "preferred_vector_width_double": 0,
                "svm_capabilities": None,
                "driver_version": "1.2 1.0 clscope",
            },
        ),
    ],
)
def test_answers(flags, expected):
    assert answer(flags, "ask", *expected) == expected


@pytest.mark.parametrize(
    ("flags", "width"),
    [
        ("", 32),
        ("--imitate intel-gpu", 16),
        ("--imitate intel-gpu --warp 8", 8),
        ("--imitate mobile --device-limits sub-group-size=4", 4),
    ],
)
def test_every_query_gives_the_same_sub_group_width(flags, width):
    assert answer(flags, "widths") == [width] * 3


@pytest.mark.parametrize(
    ("flags", "failures"),
    [
        ("", {"tall image": "INVALID_IMAGE_SIZE", "wide volume": "INVALID_IMAGE_SIZE"}),
        (
            "--imitate nvidia",
            {
                "tall group": "INVALID_WORK_ITEM_SIZE",
                "private": ["OUT_OF_RESOURCES"] * 2,
                "constants": "OUT_OF_RESOURCES",
                "sub-buffer": "MISALIGNED_SUB_BUFFER_OFFSET",
            },
        ),
        (
            "--imitate mobile --device-limits private-memory=2M,constant-arguments=10",
            {
                "arguments": "OUT_OF_RESOURCES",
                "tall image": "INVALID_IMAGE_SIZE",
                "wide volume": "INVALID_IMAGE_SIZE",
            },
        ),
    ],
)
def test_limits_are_enforced(flags, failures):
    outcomes = answer(flags, "limits")
    assert {k: v for k, v in outcomes.items() if v not in ("ok", ["ok", "ok"])} == failures


def test_a_limit_is_reported_with_both_numbers():
    text = check(*HOST, "limits", flags=["--imitate", "nvidia"]).stderr
    assert "has 128 in dimension 2; the device allows 64 there" in text
    assert "CL_INVALID_WORK_ITEM_SIZE" in text
    assert "bytes of private memory for each work-item; the device allows 524288" in text


@pytest.mark.parametrize(
    ("preset", "abilities"),
    [
        ("gpu", ["unordered", "coarse", "fine", "ragged", "sub-groups", "images"]),
        ("nvidia", ["unordered", "coarse", "images"]),
        ("apple", ["images"]),
    ],
)
def test_what_the_device_lacks_is_refused(preset, abilities):
    assert answer(f"--imitate {preset}", "abilities") == abilities


def test_a_saved_device_is_imitated_and_what_is_left_out_is_named(tmp_path):
    properties = {
        "CL_DEVICE_EXTENSIONS": "cl_khr_fp64 cl_khr_gl_sharing cl_nv_device_attribute_query",
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": 4096,
        "CL_DEVICE_IMAGE_SUPPORT": 0,
    }
    facts = {"kind": "accelerator", "model": "Zephyr ²", "version": "OpenCL 1.2 Z"}
    file = save(tmp_path / "z.json", **facts, compute_units=7, properties=properties)
    expected = {
        "name": "Zephyr ²",
        "type": 8,
        "max_compute_units": 7,
        "extensions": "cl_khr_fp64",
        "max_work_group_size": 1024,
        "image_support": 0,
    }
    run = check(*HOST, "ask", *expected, flags=["--imitate", file])
    assert json.loads(run.stdout) == expected
    assert "leaves them out: cl_khr_gl_sharing, cl_nv_device_attribute_query\n" in run.stderr
    assert "work-group-size=1024 in place of 4096" in run.stderr
    assert answer(f"--imitate {file}", "abilities") == ["unordered"]


def test_a_file_of_the_first_release_gives_what_it_has():
    expected = {"name": "Tesla T4", "max_compute_units": 40, "local_mem_size": 49152}
    flags = ["--imitate", f"{FIRST_RELEASE}/devices-1.json:nvidia:1"]
    run = check(*HOST, "ask", *expected, flags=flags)
    assert json.loads(run.stdout) == expected
    assert "most limits are those of `nvidia`" in run.stderr


def test_a_default_is_relative_to_its_file_and_reaches_the_debug_command(tmp_path):
    (tmp_path / "below").mkdir()
    save(tmp_path / "target.json", kind="gpu", model="Target", properties={})
    (tmp_path / "clscope.toml").write_text('imitate = "target.json:gpu"\n')
    assert answer("", "ask", "name", cwd=tmp_path / "below") == {"name": "Target"}
    run = check(*HOST, "run", OVERRUN, cwd=tmp_path / "below")
    assert " --imitate ../target.json:gpu -- " in run.stderr
    (tmp_path / "clscope.toml").write_text('imitate = "Intel_GPU"\n')
    assert " --imitate intel-gpu -- " in check(*HOST, "run", OVERRUN, cwd=tmp_path).stderr


def test_the_python_api(tmp_path):
    with open(tmp_path / "out", "w") as out:
        library.check([*HOST, "ask", "vendor"], imitate="apple", stdout=out)
    assert json.loads((tmp_path / "out").read_text()) == {"vendor": "Apple"}
    with pytest.raises(library.ClscopeError, match="neither a device"):
        library.check(["true"], imitate=tmp_path / "gpu")


@pytest.mark.parametrize("command", ["check", "debug", "profile", "capture", "run"])
def test_an_unknown_device_is_refused_by_every_command(command):
    run = clscope(command, "--imitate", "nvida", "true")
    assert run.returncode == 2
    assert "did you mean `nvidia`?" in run.stderr


@pytest.mark.parametrize("kind", ["executable", "object", "linked"])
def test_a_stored_binary_is_built_again_for_another_device(host, tmp_path, kind):
    (tmp_path / "base.h").write_text("#define BASE 100\n")
    added = "--build-options=-DVALUE=__OPENCL_VERSION__"
    printed = [
        check(host("cached"), kind, flags=[added, *flags], cwd=tmp_path).stdout
        for flags in (["--imitate", "apple"], [], ["--imitate", "amd"], ["--imitate", "apple"])
    ]
    assert printed == ["220\n", "cached 400\n", "cached 300\n", "cached 220\n"]


def test_a_binary_without_source_is_refused_by_another_device(host, tmp_path):
    (tmp_path / "base.h").write_text("#define BASE 100\n")
    shutil.copy(FIRST_RELEASE / "linked-1.bin", tmp_path / "cache.bin")
    run = check(host("cached"), "linked", flags=["--imitate", "apple"], cwd=tmp_path)
    assert run.stdout.startswith("refused ")
    assert "was made for another device" in run.stderr


@pytest.mark.parametrize("preset", ["nvidia", "apple"])
def test_builtins_run_without_the_types_that_the_device_lacks(preset):
    source = """kernel void k(global int *p) {
        float whole, part = fract(2.5f + p[0], &whole);
        vstore_half(part, 0, (global half *)p);
        printf("%.2f %.1f\\n", vload_half(0, (global half *)p) * 0.5, (float)sqrt(whole * 2));
    }"""
    run = check(*HOST, "run", source, flags=["--imitate", preset])
    assert (run.returncode, run.findings) == (0, [])
    assert "0.25 2.0\n" in run.stdout


NEWER_CALLS = """\
#include <CL/cl.h>
#include <stdio.h>
int main(void) {
    cl_int status[3];
    cl_device_id device;
    cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, 0);
    status[0] = clRetainDevice(device);
    clCreateCommandQueueWithProperties(context, device, 0, &status[1]);
    clCreateBufferWithProperties(context, 0, 0, 4, 0, &status[2]);
    printf("%d %d %d", status[0], status[1], status[2]);
}
"""


def test_a_function_that_is_newer_than_the_platform_fails(tmp_path):
    host = build_c_host(NEWER_CALLS, tmp_path)
    runs = {name: check(host, flags=["--imitate", name]) for name in ("apple", "amd", "nvidia")}
    assert [run.stdout for run in runs.values()] == ["0 -59 -59", "0 0 -59", "0 0 0"]
    assert [(f["kind"], f["stack"][0]["line"], f["message"]) for f in runs["apple"].findings] == [
        ("api-error", line, f"{name}: it needs OpenCL {since}, and the imitated platform is older")
        for line, name, since in (
            (9, "clCreateCommandQueueWithProperties", "2.0"),
            (10, "clCreateBufferWithProperties", "3.0"),
        )
    ]

"""Finding installed runtimes, and naming their devices."""

import json
import re
import subprocess

import pytest
from support import clscope, intel_runtime, needs, pocl_runtime, vendors_folder

from clscope.errors import ClscopeError
from clscope.vendors import devices
from clscope.vendors.installed import installed_runtimes


@pytest.fixture(scope="module")
def survey():
    pocl_runtime(), intel_runtime()
    return devices.survey()


def test_a_device_is_as_clinfo_has_it_and_is_offered_alone(survey):
    for name in ("pocl", "intel"):
        device = devices.find(name, survey)
        with devices.offering_only(device) as environment:
            said = subprocess.check_output([needs("clinfo"), "-l"], env=environment, text=True)
        names = [line.partition(": ")[2].strip() for line in said.splitlines()]
        assert names == [device.platform, device.model]


def test_names_numbers_and_descriptions_all_pick(survey):
    pocl = devices.find("pocl", survey)
    for name in (" PoCL ", str(survey.devices.index(pocl)), "portable comp"):
        assert devices.find(name, survey) == pocl


@pytest.mark.parametrize(
    ("name", "message"),
    [("cpu", "several devices match"), ("tpu", "no device 'tpu'"), ("99", "no device"), ("", "no")],
)
def test_a_name_that_does_not_pick_one_lists_those_that_do(survey, name, message):
    with pytest.raises(ClscopeError, match=message) as raised:
        devices.find(name, survey)
    assert "pocl" in raised.value.hint


def test_icd_files_are_read_as_people_save_them(tmp_path, monkeypatch):
    (tmp_path / "a.icd").write_bytes(b"\xef\xbb\xbf\r\n  libone.so \r\n")
    (tmp_path / "b.icd").write_bytes(b"")
    (tmp_path / "c.icd").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert [each.library for each in installed_runtimes() if each.is_registered] == ["libone.so"]


def test_broken_runtimes_are_named_and_the_others_still_listed(tmp_path):
    source = tmp_path / "bad.c"
    source.write_text("void *clGetExtensionFunctionAddress(char *n) { return *(void **)8; }")
    subprocess.run([needs("cc"), "-w", "-shared", source, "-o", tmp_path / "bad.so"], check=True)
    libraries = ("libabsent.so", "libm.so.6", tmp_path / "bad.so", pocl_runtime())
    environment = {"OCL_ICD_VENDORS": vendors_folder(tmp_path / "vendors", *libraries)}
    listed = json.loads(clscope("devices", "--json", env=environment).stdout)
    assert listed["devices"][0]["name"] == "pocl"
    reasons = [each["reason"].partition(":")[0] for each in listed["unusable"]]
    assert reasons == [
        "it does not load",
        "it is not an OpenCL runtime",
        "it was ended by SIGSEGV",
    ]
    table = clscope("devices", env=environment)
    assert table.returncode == 0
    assert "Portable Computing Language" in table.stdout
    assert "warning: libabsent.so" in table.stdout


def test_a_runtime_with_two_names_is_listed_once(monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", re.sub(r"(\.so\.\d+).*", r"\1", pocl_runtime()))
    assert [device.family for device in devices.survey().devices].count("pocl") == 1

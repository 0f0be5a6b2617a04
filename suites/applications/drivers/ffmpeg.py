"""ffmpeg's OpenCL filters on three frames, against its CPU filters or the same filter on PoCL."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from suites.applications.comparison import compare
from suites.applications.workspace import fresh_home, run

# The height is no multiple of 8, so that the filters which round their launches up show it.
_INPUT = "-f lavfi -i testsrc2=size=176x100:rate=10:duration=0.3"
_DEVICE = "-init_hw_device opencl=device:0.0 -filter_hw_device device"
_POCL = Path("/etc/OpenCL/vendors/pocl.icd")
_HDR = "format=p010,setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"


@dataclass(frozen=True)
class Filter:
    name: str
    kernel: str
    options: str = ""
    cpu_filter: str | None = None
    """One that computes the same. Without it, the reference is PoCL."""
    tolerance: int = 0
    """In levels of an 8-bit sample."""
    before: str = "null"
    second_input: str | None = None
    """For a filter of two inputs: the filter that makes the second from the first."""
    pixel_format: str = "yuv420p"

    def graph(self, main_filter: str, upload: str) -> str:
        if self.second_input is None:
            return f"{self.before},{upload},{main_filter}"
        inputs = f"[a]{upload}[first];[b]{self.second_input},{upload}[second]"
        return f"{self.before},split[a][b];{inputs};[first][second]{main_filter}"


FILTERS = (
    Filter("avgblur", "avgblur_horiz", "3", "avgblur=3"),
    Filter("unsharp", "unsharp_local", "", "unsharp"),
    Filter("sobel", "sobel_global", "", "sobel"),
    Filter("erosion", "erosion_global", "", "erosion"),
    Filter("transpose", "transpose", "", "transpose"),
    Filter("nlmeans", "weight_accum", "s=5:p=3:r=5", "nlmeans=s=5:p=3:r=5"),
    Filter("pad", "pad", "w=200:h=150:x=10:y=10", "pad=w=200:h=150:x=10:y=10"),
    Filter("overlay", "overlay_no_alpha", "8:8", "overlay=8:8", second_input="scale=40:30"),
    Filter(
        "xfade",
        "fade",
        "duration=0.2:offset=0",
        "xfade=duration=0.2:offset=0",
        second_input="hflip",
    ),
    Filter(
        "tonemap", "tonemap", "tonemap=hable:t=bt709:format=nv12", before=_HDR, pixel_format="nv12"
    ),
    Filter("deshake", "harris_response"),
)


def frames(step: Filter, graph: str, device: str, environment: dict[str, str]) -> NDArray[np.uint8]:
    whole_graph = f"-filter_complex {graph},format={step.pixel_format}"
    run(f"ffmpeg -v error -y {device} {_INPUT} {whole_graph} -f rawvideo frames", environment)
    return np.fromfile("frames", np.uint8)


def with_opencl(step: Filter, environment: dict[str, str]) -> NDArray[np.uint8]:
    main_filter = f"{step.name}_opencl={step.options}".removesuffix("=")
    return frames(step, f"{step.graph(main_filter, 'hwupload')},hwdownload", _DEVICE, environment)


def reference(step: Filter) -> NDArray[np.uint8]:
    if step.cpu_filter:
        return frames(step, step.graph(step.cpu_filter, "null"), "", {})
    return with_opencl(step, {"OCL_ICD_VENDORS": str(_POCL)})


def main() -> None:
    for step in FILTERS:
        compare(step.name, step.kernel, with_opencl(step, {}), reference(step), step.tolerance)


if __name__ == "__main__":
    with fresh_home():
        main()

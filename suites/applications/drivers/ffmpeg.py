"""ffmpeg's OpenCL filters on three frames.

The reference is the CPU filter of the same name where that computes the same, and otherwise the
OpenCL filter on PoCL.
"""

import numpy as np
from numpy.typing import NDArray

from suites import pocl
from suites.applications.comparison import compare
from suites.applications.workspace import fresh_home, run

Samples = NDArray[np.uint8]

# Neither is a multiple of the sizes to which some filters round their launches up.
_WIDTH, _HEIGHT = 176, 100
_INPUT = f"-f lavfi -i testsrc2=size={_WIDTH}x{_HEIGHT}:rate=10:duration=0.3"
_DEVICE = "-init_hw_device opencl=device:0.0 -filter_hw_device device"
_ON_POCL = {"OCL_ICD_VENDORS": str(pocl.ICD)}

# The name of each filter, one of its kernels, and its graph. `{up}` uploads a frame for OpenCL, and
# `{cl}` completes the name of an OpenCL filter.
_TWO_INPUTS = "split[a][b];[a]{up}[first];[b]%s,{up}[second];[first][second]"
_LIKE_THE_CPU = (
    ("erosion", "erosion_global", "{up},erosion{cl}"),
    ("transpose", "transpose", "{up},transpose{cl}"),
    ("pad", "pad", "{up},pad{cl}=w=200:h=150:x=10:y=10"),
    ("overlay", "overlay_no_alpha", _TWO_INPUTS % "scale=40:30" + "overlay{cl}=8:8"),
)
_LIKE_POCL = (
    ("avgblur", "avgblur_horiz", "{up},avgblur{cl}=3"),
    ("unsharp", "unsharp_local", "{up},unsharp{cl}"),
    ("sobel", "sobel_global", "{up},sobel{cl}"),
    ("nlmeans", "weight_accum", "{up},nlmeans{cl}=s=5:p=3:r=5"),
    ("xfade", "fade", _TWO_INPUTS % "hflip" + "xfade{cl}=duration=0.2:offset=0"),
)


def frames(graph: str, options: str = "", environment: dict[str, str] | None = None) -> Samples:
    run(f"ffmpeg -v error -y {options} {_INPUT} -lavfi {graph} -f rawvideo frames", environment)
    return np.fromfile("frames", np.uint8)


def on_cpu(graph: str) -> Samples:
    return frames(graph.format(up="null", cl="") + ",format=yuv420p")


def with_opencl(
    graph: str, pixel_format: str = "yuv420p", environment: dict[str, str] | None = None
) -> Samples:
    filters = graph.format(up="hwupload", cl="_opencl")
    return frames(f"{filters},hwdownload,format={pixel_format}", _DEVICE, environment)


def compare_tonemap() -> None:
    """PoCL lacks its image format, so the reference is a chain of CPU filters.

    Only the first frame's luma can be compared: later frames adapt to the brightness of earlier
    ones, which the CPU filter does not do, and chroma is subsampled in another way. The kernel
    scales 10-bit samples as if they had 8 bits, which costs a level.
    """
    hdr = "format=p010,setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"
    curve = "tonemap=hable:peak=100:desat=0"
    result = with_opencl(f"{hdr},hwupload,tonemap_opencl={curve}:t=bt709:format=nv12", "nv12")
    to_linear = "zscale=transfer=linear:npl=100:filter=point:chromalin=center,format=gbrpf32le"
    from_linear = "zscale=transfer=bt709:matrix=bt2020nc:range=tv"
    reference = on_cpu(f"{hdr},{to_linear},tonemap={curve},{from_linear}")
    luma = slice(_WIDTH * _HEIGHT)
    compare("tonemap", "tonemap", result[luma], reference[luma], tolerance=2)


def compare_deshake() -> None:
    """It interpolates twice, and each device may round each time as it likes."""
    shaking = "crop=160:96:x=3*n:y=n,{up},deshake{cl}"
    reference = with_opencl(shaking, environment=_ON_POCL)
    compare("deshake", "harris_response", with_opencl(shaking), reference, tolerance=2)
    # At the full size it writes past a buffer, so there PoCL is no reference.
    with_opencl("{up},deshake{cl}")


def main() -> None:
    for name, kernel, graph in _LIKE_THE_CPU:
        compare(name, kernel, with_opencl(graph), on_cpu(graph))
    for name, kernel, graph in _LIKE_POCL:
        compare(name, kernel, with_opencl(graph), with_opencl(graph, environment=_ON_POCL), 1)
    compare_tonemap()
    compare_deshake()


if __name__ == "__main__":
    with fresh_home():
        main()

"""darktable develops a small raw photograph with its default modules, with OpenCL and without."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2
from PIL.TiffTags import ASCII, BYTE, RATIONAL, SHORT, SIGNED_RATIONAL

from suites.applications.comparison import compare, mean
from suites.applications.workspace import fresh_home, run

_WIDTH, _HEIGHT = 258, 194
_WHITE = 4095
# darktable times each new device, and switches OpenCL off if its CPU code is three times as fast.
_KEEP_OPENCL = "--conf opencl=TRUE"
_XYZ_TO_CAMERA = (9, -3, -1, -4, 12, 2, -1, 2, 7)
_DNG_TAGS = {
    "NewSubfileType": (254, SHORT, 0),
    "PhotometricInterpretation": (262, SHORT, 32803),  # A colour filter array.
    "Make": (271, ASCII, "Synthetic"),
    "Model": (272, ASCII, "Bayer"),
    "SamplesPerPixel": (277, SHORT, 1),
    "CFARepeatPatternDim": (33421, SHORT, (2, 2)),
    "CFAPattern": (33422, BYTE, bytes([0, 1, 1, 2])),
    "DNGVersion": (50706, BYTE, bytes([1, 4, 0, 0])),
    "UniqueCameraModel": (50708, ASCII, "Synthetic Bayer"),
    "WhiteLevel": (50717, SHORT, _WHITE),
    "ColorMatrix1": (50721, SIGNED_RATIONAL, tuple(IFDRational(n, 10) for n in _XYZ_TO_CAMERA)),
    "AsShotNeutral": (50728, RATIONAL, tuple(IFDRational(n, 10) for n in (6, 10, 7))),
    "CalibrationIlluminant1": (50778, SHORT, 21),  # D65.
}
"""The number, type and value of each tag that turns a grey TIFF into a raw file."""


def write_raw(path: Path) -> None:
    """Rings on a slope, bright enough in one corner to be clipped."""
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]
    rings = np.hypot(rows - 80, columns - 100) // 18 % 2
    sensor = np.minimum(150 + 9 * columns + 5 * rows + 1200 * rings, _WHITE)
    tags = ImageFileDirectory_v2()
    for number, kind, value in _DNG_TAGS.values():
        tags.tagtype[number] = kind
        tags[number] = value
    Image.fromarray(sensor.astype(np.uint16)).save(path, "TIFF", tiffinfo=tags)


def develop(name: str, options: str) -> NDArray[np.uint8]:
    export = f"photo.dng {name}.png --hq true --width 120"
    run(f"darktable-cli {export} --core --configdir {name}-settings {options}")
    return np.asarray(Image.open(f"{name}.png"))


def main() -> None:
    write_raw(Path("photo.dng"))
    result, reference = develop("opencl", _KEEP_OPENCL), develop("cpu", "--disable-opencl")
    compare("export", "rcd_write_output", result, reference, tolerance=1)
    compare("export, on average", "interpolation_resample", result, reference, 0.02, mean)


if __name__ == "__main__":
    with fresh_home():
        main()

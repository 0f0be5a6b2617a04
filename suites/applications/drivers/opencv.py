"""OpenCV's functions on small images, with OpenCL on and with it off."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from cv2 import UMat
from numpy.typing import ArrayLike, NDArray

from suites.applications.comparison import Measure, absolute, compare, relative
from suites.applications.workspace import fresh_home

# Odd sizes leave partial work-groups at the edges.
WIDTH, HEIGHT = 203, 151
_BLOCKS = np.random.default_rng(0).integers(0, 256, (19, 26), np.uint8)
GREY = cv2.blur(np.kron(_BLOCKS, np.ones((8, 8), np.uint8))[:HEIGHT, :WIDTH], (3, 3))
MOVED = np.roll(GREY, 2, axis=1)
COLOUR = np.dstack([GREY, MOVED, np.flipud(GREY)])
REAL = GREY.astype(np.float32)
ROTATION = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 25, 1)


@dataclass(frozen=True)
class Step:
    name: str
    kernel: str
    compute: Callable[[], UMat | ArrayLike]
    tolerance: float = 0
    measure: Measure = absolute


def umat(array: NDArray[np.generic]) -> UMat:
    return UMat(np.ascontiguousarray(array))


def sorted_rows(rows: ArrayLike, columns: int) -> ArrayLike:
    """For lists that kernels fill in any order."""
    return sorted(np.reshape(rows, (-1, columns)).tolist())


def orb_features() -> ArrayLike:
    points, descriptors = cv2.ORB_create(100, nlevels=2).detectAndCompute(umat(GREY), None)
    places = [(point.octave, *np.round(point.pt)) for point in points]
    return sorted_rows(np.hstack([places, np.unpackbits(descriptors.get(), axis=1)]), 3 + 256)


def matches() -> ArrayLike:
    found = cv2.BFMatcher().match(umat(REAL[:150:3, :32]), umat(REAL[1:151:3, 3:35]))
    return [match.distance for match in found]


def tracked_points() -> UMat:
    points = np.array([[[48, 56]], [[104, 72]], [[152, 96]]], np.float32)
    return cv2.calcOpticalFlowPyrLK(umat(GREY), umat(MOVED), umat(points), None, maxLevel=1)[0]


def farneback_flow() -> ArrayLike:
    """Without the margin, which the two implementations treat differently."""
    flow = umat(np.zeros((HEIGHT, WIDTH, 2), np.float32))
    settings = {"pyr_scale": 0.5, "levels": 1, "winsize": 9, "iterations": 1, "flags": 0}
    cv2.calcOpticalFlowFarneback(
        umat(GREY), umat(MOVED), flow, poly_n=5, poly_sigma=1.1, **settings
    )
    return np.asarray(flow.get())[16:-16, 16:-16]


def dis_flow() -> UMat:
    search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    return search.calc(umat(GREY), umat(MOVED), UMat())


def foreground() -> UMat:
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for _ in range(8):
        subtractor.apply(umat(COLOUR))
    return subtractor.apply(umat(np.roll(COLOUR, 1, axis=0)))


def corners() -> ArrayLike:
    return sorted_rows(cv2.goodFeaturesToTrack(umat(GREY), 20, 0.01, 5).get(), 2)


def lines() -> ArrayLike:
    edges = umat(cv2.Canny(GREY, 50, 120))
    return sorted_rows(cv2.HoughLines(edges, 1, np.pi / 90, 70).get(), 2)


def disparity() -> UMat:
    matcher = cv2.StereoBM_create(16, 9)
    matcher.setTextureThreshold(0)  # With any other, it does not use OpenCL.
    # Where a block matches perfectly, the kernel takes the wrong disparity for some pixels.
    noise = np.random.default_rng(1).integers(0, 4, GREY.shape, np.uint8)
    return matcher.compute(umat(MOVED ^ noise), umat(GREY))


def template_match() -> UMat:
    return cv2.matchTemplate(umat(GREY), umat(GREY[20:30, 20:30]), cv2.TM_CCOEFF_NORMED)


def product() -> UMat:
    return cv2.gemm(umat(REAL), umat(REAL.T), 1, umat(REAL[:, :HEIGHT]), 1)


def spectrum() -> UMat:
    return cv2.dft(umat(REAL[:60, :100]), flags=cv2.DFT_COMPLEX_OUTPUT)


def denoised() -> UMat:
    return cv2.fastNlMeansDenoising(umat(GREY[:40, :50]), None, 10, 3, 7)


STEPS = (
    Step("colour", "RGB2HSV", lambda: cv2.cvtColor(umat(COLOUR), cv2.COLOR_BGR2HSV)),
    Step("gaussian", "row_filter", lambda: cv2.GaussianBlur(umat(GREY), (7, 7), 1.5), 1),
    Step("box", "boxFilter", lambda: cv2.blur(umat(GREY), (5, 5))),
    Step("median", "medianFilter3", lambda: cv2.medianBlur(umat(GREY), 3)),
    Step("resize", "resizeLN", lambda: cv2.resize(umat(COLOUR), (97, 61)), 1),
    Step("warp", "warpAffine", lambda: cv2.warpAffine(umat(GREY), ROTATION, (WIDTH, HEIGHT)), 1),
    Step("erode", "morph", lambda: cv2.erode(umat(GREY), np.ones((3, 3), np.uint8))),
    Step("canny", "stage2_hysteresis", lambda: cv2.Canny(umat(GREY), 50, 120)),
    Step("equalize", "calcLUT", lambda: cv2.equalizeHist(umat(GREY))),
    Step("clahe", "calcLut", lambda: cv2.createCLAHE().apply(umat(GREY)), 1),
    Step("integral", "integral_sum_rows", lambda: cv2.integral(umat(GREY))),
    Step("extremes", "minmaxloc", lambda: cv2.minMaxLoc(umat(REAL + 1))[:2]),
    Step("sum", "reduce", lambda: cv2.sumElems(umat(COLOUR))),
    Step("pyramid", "pyrUp_cols2", lambda: cv2.pyrUp(cv2.pyrDown(umat(GREY))), 1),
    Step("gemm", "gemm", product, 1e-6, relative),
    Step("dft", "fft_multi_radix_cols", spectrum, 1e-7, relative),
    Step("bilateral", "bilateral", lambda: cv2.bilateralFilter(umat(GREY), 5, 30, 3), 1),
    Step("template", "matchTemplate_CCOEFF_NORMED", template_match, 1e-4),
    Step("orb", "ORB_computeDescriptor", orb_features),
    Step("match", "BruteForceMatch_Match", matches),
    Step("lucas-kanade", "lkSparse", tracked_points, 1e-3),
    Step("farneback", "updateFlow", farneback_flow, 1e-3),
    Step("dis", "dis_densification", dis_flow, 0.1),
    Step("mog2", "mog2_kernel", foreground),
    Step("nl-means", "fastNlMeansDenoising", denoised, 1),
    Step("corners", "findCorners", corners),
    Step("hough", "get_lines", lines),
    Step("stereo", "stereoBM", disparity),
)


def outcome(step: Step, *, use_opencl: bool) -> ArrayLike:
    cv2.ocl.setUseOpenCL(use_opencl)
    result = step.compute()
    return result.get() if isinstance(result, UMat) else result


def main() -> None:
    os.environ["OPENCV_OPENCL_DEVICE"] = ":CPU:0"  # By default it takes only a GPU.
    cv2.setNumThreads(1)
    for step in STEPS:
        result, reference = outcome(step, use_opencl=True), outcome(step, use_opencl=False)
        compare(step.name, step.kernel, result, reference, step.tolerance, step.measure)


if __name__ == "__main__":
    with fresh_home():
        main()

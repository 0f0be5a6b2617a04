"""pyFAI integrates a detector's image over rings, with OpenCL and with its Cython code."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

from suites.applications.comparison import Values, compare, relative
from suites.applications.workspace import fresh_home

_SHAPE = (100, 120)
_PIXEL_METRES = 1e-4
_RINGS = 50
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Step:
    name: str
    kernel: str
    pixel_splitting: str
    algorithm: str
    clips_outliers: bool = False


STEPS = (
    Step("csr", "csr_integrate4", "bbox", "csr"),
    Step("histogram", "histogram_1d_preproc", "no", "histogram"),
    Step("lut", "lut_integrate4", "bbox", "lut"),
    Step("sigma clip", "csr_sigma_clip4", "no", "csr", clips_outliers=True),
)


def integrate(step: Step, image: NDArray[np.int32], implementation: str) -> Values:
    """The intensity of each ring, and its uncertainty."""
    detector = Detector(_PIXEL_METRES, _PIXEL_METRES, max_shape=_SHAPE)
    integrator = AzimuthalIntegrator(0.1, 0.004, 0.007, detector=detector, wavelength=1e-10)
    method = (step.pixel_splitting, step.algorithm, implementation)
    if step.clips_outliers:
        rings = integrator.sigma_clip(image, npt=_RINGS, method=method, error_model="azimuthal")
    else:
        rings = integrator.integrate1d(image, _RINGS, method=method, error_model="poisson")
    if rings.method.impl_lower != implementation:
        raise SystemExit(f"pyFAI used {rings.method} in place of {implementation}")
    return np.stack([rings.intensity, rings.sigma])


def main() -> None:
    image = np.random.default_rng(0).poisson(100, _SHAPE).astype(np.int32)
    image[::17, ::23] = 400  # Outliers, for the clipping to remove.
    for step in STEPS:
        result, reference = integrate(step, image, "opencl"), integrate(step, image, "cython")
        compare(step.name, step.kernel, result, reference, _TOLERANCE, relative)


if __name__ == "__main__":
    with fresh_home():
        main()

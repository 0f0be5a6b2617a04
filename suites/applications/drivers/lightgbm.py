"""LightGBM fits three small trees with its GPU learner, and with its CPU learner."""

import lightgbm
import numpy as np

from suites.applications.comparison import Values, compare, relative
from suites.applications.workspace import fresh_home

_SETTINGS = {"max_bin": 63, "num_leaves": 7, "num_threads": 1, "verbose": -1}
_FIRST_DEVICE = {"device": "gpu", "gpu_platform_id": 0, "gpu_device_id": 0}
_TREES = 3


def predictions(features: Values, targets: Values, device: dict[str, object]) -> Values:
    model = lightgbm.train(_SETTINGS | device, lightgbm.Dataset(features, targets), _TREES)
    return np.asarray(model.predict(features))


def main() -> None:
    features = np.random.default_rng(0).random((2000, 8))
    targets = np.cos(5 * features[:, 2]) + 2 * features[:, 5] * features[:, 7]
    result = predictions(features, targets, _FIRST_DEVICE)
    reference = predictions(features, targets, {"device": "cpu"})
    compare("predictions", "histogram64", result, reference, 1e-6, relative)


if __name__ == "__main__":
    with fresh_home():
        main()

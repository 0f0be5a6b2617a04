"""Option prices in double precision."""

import math

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, interest, dividend = 400_000, np.float64(0.04), np.float64(0.01)
    contracts = rng.uniform([[50], [50], [0.25]], [[150], [150], [10]], (3, n))
    call, put, inputs = device.empty(8 * n), device.empty(8 * n), [*map(device.upload, contracts)]
    price = device.kernel("price")

    def run() -> None:
        price((round_up(n, 128),), (128,), call, put, *inputs, interest, dividend, n)

    def is_right() -> bool:
        spot, strike, t = contracts[:, ::97]
        below = np.vectorize(lambda x: 0.5 * math.erfc(-x / math.sqrt(2)))
        spread = (0.3 + 0.05 * np.sin(2 * np.pi * t) + 0.02 * np.cos(4 * np.pi * t)) * np.sqrt(t)
        asset, cash = spot * np.exp(-dividend * t), strike * (1 + interest) ** -t
        d = np.log(asset / cash) / spread + spread / 2
        value = asset * below(d) - cash * below(d - spread)
        got = [device.read(prices, np.float64, n)[::97] for prices in (call, put)]
        return np.allclose(got, [value, value - asset + cash], rtol=1e-11, atol=1e-11)

    return Workload(run, is_right)

"""Molecular dynamics on an array of structs."""

import itertools

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    side, spacing, steps, dt, cutoff2 = 32, 1.1, 8, 0.004, 6.25
    n, box = side**3, side * spacing
    cell = np.indices((side,) * 3).reshape(3, n)
    near = [d for d in itertools.product(range(-2, 3), repeat=3) if 0 < np.dot(d, d) <= 6]
    shifted = (cell + np.array(d)[:, None] for d in near)
    neighbours = np.array([np.ravel_multi_index(c, (side,) * 3, "wrap") for c in shifted], np.int32)
    first = np.zeros((n, 3, 4), np.float32)
    first[:, 0, :3], first[:, 1, :3] = spacing * cell.T, rng.uniform(-1, 1, (n, 3))
    atoms, lists = device.empty(first.nbytes), device.upload(neighbours)
    move, forces = map(device.kernel, ("move_atoms", "find_forces"))

    def run() -> None:
        for _ in range(steps):
            move((n,), (128,), atoms, dt)
            forces((n,), (128,), atoms, lists, len(near), box, cutoff2)

    def is_right() -> bool:
        """The atoms have drifted about as they set out to, and feel the right forces there."""
        position, _, force = device.read(atoms, np.float32, n, 3, 4).transpose(1, 0, 2)
        d = position[::16] - position[neighbours[:, ::16]]
        d -= box * np.rint(d / box)
        r2 = (d * d).sum(axis=2, keepdims=True)
        expected = (d * (r2 < cutoff2) * 24 * (2 * r2**-7 - r2**-4)).sum(axis=0)
        drifted = np.allclose(position, first[:, 0] + steps * dt * first[:, 1], atol=0.01)
        return drifted and np.allclose(force[::16], expected, atol=0.05)

    return Workload(run, is_right, [(atoms, first)])

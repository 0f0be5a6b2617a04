"""Array operations of dpctl.tensor, each compared with numpy. Prints a verdict for each."""

import dpctl.tensor as dpt
import numpy as np

rng = np.random.default_rng(1)
GIVEN = {
    "a": rng.random((37, 53), np.float32) + 0.5,
    "b": rng.random((37, 53), np.float32) + 0.5,
    "n": rng.integers(0, 50, 3000).astype("i4"),
    "d": rng.random(5000),
}
OPERATIONS = """
x.arange(1000); x.linspace(0, 1, 77); x.ones((9, 9)); x.full(100, 3); x.eye(17); x.tril(a)
a + b; a * b[0]; a / b.T.T; a[::2, ::-3] - 1; n // 7; n % 5 << 2; a > b; x.astype(n, x.float32)
x.sqrt(a); x.exp(a); x.log(d); x.sin(a); x.tanh(d); x.abs(n - 9); x.floor(a * 9); a**b
x.where(a > 1, a, b); x.clip(a, 0.7, 1.2); x.maximum(a, b); x.reshape(a.T, (-1,))
x.sum(a); x.sum(a, axis=0); x.sum(a, axis=1); x.sum(n); x.prod(a[0]); x.max(d); x.min(a, axis=0)
x.argmax(d); x.mean(a); x.std(d); x.any(n > 48); x.all(a > 0, axis=1); x.cumulative_sum(n)
x.sort(d); x.argsort(d); x.sort(n); x.searchsorted(x.sort(d), d); x.sort(x.unique_values(n))
n[n > 25]; x.nonzero(n > 40)[0]; x.take(d, n); x.concat((a, b)); x.roll(n, 5); x.repeat(n, 2)
a @ b.T; x.vecdot(a, b)
"""


def main():
    there = {name: dpt.asarray(array) for name, array in GIVEN.items()}
    for text in filter(None, map(str.strip, OPERATIONS.replace("\n", ";").split(";"))):
        got = dpt.asnumpy(eval(text, {"x": dpt, **there}))
        is_right = np.allclose(got, eval(text, {"x": np, **GIVEN}), rtol=1e-4)
        print("pass" if is_right else "fail", text, flush=True)


if __name__ == "__main__":
    main()

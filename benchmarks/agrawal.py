"""Loan applicants after Agrawal, Imielinski and Swami's generator, also known as IBM Quest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def agrawal(
    rows: int, attributes: int = 9, seed: int = 0, perturbation: float = 0.05
) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Nine attributes, repeated with fresh values if more are wanted, and function 7's class.

    The class says whether two thirds of the income, less a fifth of the loan, pass 20,000. After
    that, each amount is moved by up to half of `perturbation` times its range, either way.
    """
    rng = np.random.default_rng(seed)
    blocks = [_applicants(rng, rows) for _ in range(-(-attributes // 9))]
    salary, commission, *_, loan = blocks[0]
    y = (2 * (salary + commission) / 3 - loan / 5 > 20_000).astype(np.intp)
    for block in blocks:
        for values in (block[0], block[1], block[6], block[8]):
            moves = rng.uniform(-0.5, 0.5, rows) * perturbation * np.ptp(values)
            values += moves * (values > 0)
    return np.vstack(blocks)[:attributes].T.astype(np.float32, order="C"), y


def _applicants(rng: np.random.Generator, rows: int) -> NDArray[np.float64]:
    salary = rng.uniform(20_000, 150_000, rows)
    commission = rng.uniform(10_000, 75_000, rows) * (salary < 75_000)
    age, education = rng.integers(20, 81, rows), rng.integers(0, 5, rows)
    car, zipcode = rng.integers(1, 21, rows), rng.integers(0, 9, rows)
    house = (9 - zipcode) * rng.uniform(50_000, 150_000, rows)
    years, loan = rng.integers(1, 31, rows), rng.uniform(0, 500_000, rows)
    return np.array([salary, commission, age, education, car, zipcode, house, years, loan])

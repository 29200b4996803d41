"""How the kernels' arrays are allocated."""

import tracemalloc

import numpy as np
import torch

from gcnkit.arrays import aligned_empty, recycling

MILLION = 1 << 20


def test_a_dead_array_is_reused():
    with recycling():
        aligned_empty((2 * MILLION,), np.float32).fill(7)
        assert (aligned_empty((3, MILLION // 2), np.float32) == 7).all()


def test_no_living_view_is_overwritten_and_the_peak_does_not_grow():
    rng, living, needed = np.random.default_rng(0), {}, 0
    tracemalloc.start()
    with recycling():
        for number in range(60):
            size = int(rng.choice([1, 2, 4])) * MILLION
            array = aligned_empty((size,), np.float32)
            array.fill(number)
            living[number] = (array[::2].T if number % 2 else torch.from_numpy(array)[5:]), size
            del array
            needed = max(needed, 4 * sum(size for _, size in living.values()))
            assert all(view[0] == view[-1] == key for key, (view, _) in living.items())
            living = {key: entry for key, entry in living.items() if rng.random() < 0.7}
            assert tracemalloc.get_traced_memory()[0] < needed + MILLION
    tracemalloc.stop()

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from curdnet_cli.model.threads import map_in_threads


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_keep_their_order_and_torch_gets_its_threads_back(two_threads):
    done = list(map_in_threads(lambda n: (n, torch.get_num_threads()), range(30)))
    assert done == [(n, 1) for n in range(30)]
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


def test_a_long_loop_is_read_only_a_little_ahead_and_errors_come_through(two_threads):
    frames = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda n: 1 / (n - 3), frames))
    assert next(frames) < 12

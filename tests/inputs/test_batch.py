import threading
import time

import pytest
import torch

from so3uformer.datasets.batch import map_files


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_are_worked_on_together_and_come_back_in_order():
    both = threading.Barrier(2, timeout=20)
    assert map_files(lambda n: (both.wait(), n * n)[1], range(6), "Squaring") == [0, 1, 4, 9, 16, 25]


def test_an_interrupt_stops_every_thread():
    done = []

    def work(n):
        if n == 3:
            raise KeyboardInterrupt
        time.sleep(0.01)
        done.append(n)

    with pytest.raises(KeyboardInterrupt):
        map_files(work, range(1000), "Waiting")
    assert len(done) < 100


def test_a_fault_in_every_file_is_reported_without_reading_them_all():
    with pytest.raises(ValueError, match="there may be more") as error:
        map_files(int, [f"file {n}" for n in range(1000)], "Reading")
    assert 5 <= str(error.value).count("file") <= 6

import threading
import time
from concurrent.futures import CancelledError

import pytest

from rulegen.threads import check_cancelled, cluster_map, thread_map


@pytest.mark.parametrize("spread", [thread_map, cluster_map])
def test_results_keep_their_order(spread):
    assert list(spread(abs, range(0, -50, -1), 3)) == list(range(50))


@pytest.mark.parametrize("spread", [thread_map, cluster_map])
def test_an_error_stops_the_work_on_other_threads(spread):
    started, stopped = threading.Event(), threading.Event()

    def work(item):
        if item == 0:
            started.wait(20)
            raise ZeroDivisionError
        started.set()
        try:
            for _ in range(2000):
                check_cancelled()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(spread(work, range(2), 2))
    assert stopped.wait(20)

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rulegen.learn.blas_threads import one_blas_thread


def fewest_threads():
    return min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def test_the_users_setting_returns_when_the_last_of_overlapping_fits_ends():
    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert fewest_threads() == 1
        second.__exit__(None, None, None)
        assert fewest_threads() == 2
        with pytest.raises(KeyboardInterrupt), one_blas_thread():
            raise KeyboardInterrupt
        assert fewest_threads() == 2

from threading import Event, Thread

from threadpoolctl import threadpool_info, threadpool_limits

from noisefilter.engines.local import LocalEngine


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_runs_that_overlap_hold_blas_to_one_thread_until_the_last_ends():
    first_started, second_started = Event(), Event()

    def wait_for_second(_):
        first_started.set()
        second_started.wait()

    def outlast_first(_):
        second_started.set()
        first.join()
        return blas_threads()

    with threadpool_limits(2, "blas"):
        first = Thread(target=LocalEngine().spread([0]).map(wait_for_second).collect)
        first.start()
        first_started.wait()
        assert LocalEngine().spread([0]).map(outlast_first).collect() == [{1}]
        assert blas_threads() == {2}

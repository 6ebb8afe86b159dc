import threading

import slab


def test_two_threads():
    threads = [threading.Thread(target=slab.square, args=(number,)) for number in (3, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

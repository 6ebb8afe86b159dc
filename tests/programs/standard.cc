// Correct uses of the C++ standard library's threads.
#include "common/scenario.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <latch>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;

static void futures() {
    std::promise<int> promise;
    std::shared_future<int> promised = promise.get_future();
    auto doubled = std::async(std::launch::async, [promised] { return 2 * promised.get(); });
    CHECK(doubled.wait_for(10ms) == std::future_status::timeout);
    promise.set_value(21);
    CHECK(doubled.wait_for(30s) == std::future_status::ready && doubled.get() == 42);
}

static void condition_variables() {
    std::mutex mutex;
    std::condition_variable changed;
    bool is_ready = false;
    std::jthread setter([&] {
        std::this_thread::sleep_for(1ms);
        std::lock_guard guard(mutex);
        is_ready = true;
        changed.notify_one();
    });
    std::unique_lock lock(mutex);
    CHECK(changed.wait_for(lock, 30s, [&] { return is_ready; }));
}

static void atomic_waits() {
    std::atomic<int> flag;
    std::latch arrived(2);
    std::jthread waiter([&] {
        arrived.arrive_and_wait();
        flag.wait(0);
    });
    arrived.arrive_and_wait();
    flag = 1;
    flag.notify_all();
}

static int slow_value() {
    exclusive_step();
    return 7;
}

static void static_locals() {
    together(3, [](void *) -> void * {
        static const int value = slow_value();
        CHECK(value == 7);
        return nullptr;
    });
}

static void once_that_throws() {
    static std::once_flag flag;
    static int calls;
    together(3, [](void *) -> void * {
        try {
            std::call_once(flag, [] {
                exclusive_step();
                if (++calls == 1)
                    throw calls;
            });
        } catch (int call) {
            CHECK(call == 1);
        }
        return nullptr;
    });
    CHECK(calls == 2);
}

extern "C" const scenario scenarios[] = {SCENARIO(futures),          SCENARIO(condition_variables),
                                         SCENARIO(atomic_waits),     SCENARIO(static_locals),
                                         SCENARIO(once_that_throws), {}};

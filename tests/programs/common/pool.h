// One worker thread, started when the library is loaded.
#pragma once

// Returns before the worker has called `job`.
void pool_submit(void (*job)(void));

#!/usr/bin/env bash
# Builds Jostle's six harnesses into $OUT, on the fixed twins. With SPECIMENS=buggy, on the specimens.
set -euo pipefail
# OSS-Fuzz runs a copy of this file, from the checkout.
# shellcheck source=oss-fuzz/common.sh
source "${SRC:?}/jostle/oss-fuzz/common.sh"

names=(allocator gc-tracking finalizer engine-callbacks signal-sampling graph-teardown)
# CFLAGS choose the sanitizer here, whatever the name says.
variant=-fixed-address
[ "${SPECIMENS:-}" != buggy ] || variant=-address
programs=("${names[@]/%/$variant}")

build_jostle "${programs[@]/#/harness-}"
for name in "${names[@]}"; do
    cp "$JOSTLE_WORK/lib/jostle/harnesses/$name$variant" "$OUT/$name"
    add_target "$name" "$JOSTLE/corpus/$name"
done
carry_python

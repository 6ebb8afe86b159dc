#!/usr/bin/env bash
# Copyright 2026 The Jostle authors
#
# Licensed under the Apache License, Version 2.0 (the "License");
# you may not use this file except in compliance with the License.
# You may obtain a copy of the License at
#
#      http://www.apache.org/licenses/LICENSE-2.0
#
# Unless required by applicable law or agreed to in writing, software
# distributed under the License is distributed on an "AS IS" BASIS,
# WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied.
# See the License for the specific language governing permissions and
# limitations under the License.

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

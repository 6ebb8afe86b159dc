#!/usr/bin/env bash
exec "$SRC/jostle/oss-fuzz/build.sh"

# shellcheck shell=bash

# check_layers FOLDER: fails if any of the folders under it include each other, directly or in a circle. A folder
# counts both as itself and as a part of each folder around it.
check_layers() {
    (cd "$1" && grep -rHoP '^#include "\K[^"]+/[^"]+' .) | awk -F: '{
        from_depth = split(substr($1, 3), from, "/")
        to_depth = split($2, to, "/")
        user = used = ""
        for (i = 1; i < from_depth || i < to_depth; i++) {
            user = user (i < from_depth ? from[i] "/" : "")
            used = used (i < to_depth ? to[i] "/" : "")
            if (user != used) print used, user
        }
    }' | sort -u | tsort >/dev/null || {
        echo "These folders of $1 include each other. Have the upper one register with a hook of the lower." >&2
        return 1
    }
}

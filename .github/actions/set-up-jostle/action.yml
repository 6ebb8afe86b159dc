# The only file to change when you copy the workflows: it must leave a `jostle` on PATH, and whatever the
# build commands in jostle.yaml need. docs/nightly.md has one for a project that installs Jostle.
name: Set up Jostle
description: Puts jostle on PATH.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        scripts/jostle --version
        echo "$PWD/build/bin" >> "$GITHUB_PATH"
        echo "JOSTLE_BUILD=$PWD/build" >> "$GITHUB_ENV"

name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # The runners have no GPU, and the CUDA build is several GB.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/spfnet_ros
      - name: Refresh the package lists
        run: apt-get update && rosdep update --rosdistro "$ROS_DISTRO"
      - name: Run the README's commands for a robot
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          commands=$(src/spfnet_ros/scripts/readme_commands install)
          eval "$commands"
          commands=$(src/spfnet_ros/scripts/readme_commands test)
          eval "$commands"

  without-ros:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - run: scripts/test -m slow

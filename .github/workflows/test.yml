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
        include:
          # cv_bridge needs NumPy 1, so its test runs in the jobs that have it.
          - {distro: humble, numpy: "numpy<2"}
          - {distro: jazzy, numpy: "numpy<2"}
          - {distro: kilted, numpy: "numpy>=2"}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/spfnet_ros
      - name: Install as docs/use/install.md says
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths src --ignore-src
          python3 -m venv --system-site-packages "$HOME/venv"
          source "$HOME/venv/bin/activate"
          pip install -r src/spfnet_ros/requirements.txt "${{ matrix.numpy }}" \
            build "setuptools>=70.1,<80" "packaging>=24.2"
      - name: Build and test with colcon
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          source "$HOME/venv/bin/activate"
          python -m colcon build
          python -m colcon test --event-handlers console_direct+ --return-code-on-test-failure

  without-ros:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

"""Bounds that are right, and that the shipped weights miss."""

import pytest


def expect_miss(is_met, reason):
    """Report a miss as xfail. Call it last, after asserting the floor that the weights do hold."""
    if not is_met:
        pytest.xfail(reason)

# SPDX-License-Identifier: BSD-3-Clause
"""What a test file needs from the harness."""

from harness.case import Case
from harness.process import Env, Process

__all__ = ["Case", "Env", "Process"]

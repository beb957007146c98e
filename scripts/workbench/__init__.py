# SPDX-License-Identifier: GPL-2.0
"""Builds and boots the kernel, the module, perf and the tests.

A command starts on the host, where it may rely on no more than Python 3.9. It makes the build
root and then starts itself again inside it: see sandbox.py.
"""

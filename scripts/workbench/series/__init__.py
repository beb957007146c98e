# SPDX-License-Identifier: GPL-2.0
"""Makes the series for the mailing lists from patches/, the module's sources and series/."""

"""Engines that sample for themselves and send us text."""

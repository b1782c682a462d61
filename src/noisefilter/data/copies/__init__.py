"""Copies of a row, exact or near, which must not vouch for each other."""

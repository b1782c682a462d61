"""Rows for a person to look at, with the reasons why they are doubted."""

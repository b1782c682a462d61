"""From the user's columns and labels to numeric blocks, with the checks on input."""
